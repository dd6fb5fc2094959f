"""Turns a transformers object-detection model into a folder that the detector runs without torch."""

import contextlib
import io
import os
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pydantic import BaseModel

from perception_ros.core.errors import InputError
from perception_ros.geometry.arrays import Array
from perception_ros.inference import runtime

CARD_FILE = "card.json"


class ModelCard(BaseModel):
    """How to feed a network and read its outputs."""

    labels: list[str]
    fixed_size: tuple[int, int] | None  # width and height, for a model that takes only one
    gain: tuple[float, float, float]  # input = 8-bit RGB * gain + offset
    offset: tuple[float, float, float]
    softmax: bool  # DETR's scores share one softmax with "no object"; its successors' are sigmoids

    @property
    def threshold(self) -> float:
        return 0.9 if self.softmax else 0.45

    def to_input(self, image: Array, size: tuple[int, int]) -> Array:
        shrinking = image.shape[1] >= 1.5 * size[0]
        resized = cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)
        tables = (np.arange(256)[:, None] * self.gain + self.offset).T.astype(np.float32, order="C")
        planes = np.empty((1, 3, size[1], size[0]), np.float32)
        for plane, channel, table in zip(planes[0], cv2.split(resized)[::-1], tables, strict=True):
            cv2.LUT(channel, table, dst=plane)
        return planes


def prepared(model: str, quantised: bool) -> Path:
    """The folder with the exported model. Only the first call needs torch, or the network."""
    source = Path(model).expanduser()
    identity: list[object] = [model, quantised]
    if source.is_dir():
        identity += [(path, path.stat().st_mtime_ns) for path in sorted(source.resolve().iterdir())]
    return runtime.cached(source.name or "model", identity, lambda folder: _export(model, quantised, folder))


def load_torch(name: str) -> tuple[Any, Any]:
    """A module from an image to logits and boxes, and the model's image processor."""
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    source = os.path.expanduser(name)
    try:
        model = transformers.AutoModelForObjectDetection.from_pretrained(
            source, use_safetensors=True, trust_remote_code=False
        )
        processor = transformers.AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(
            f"cannot load the model '{name}'; check the folder, or the name and the network: {cause}"
        ) from error

    class Boxes(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
            output = self.model(pixel_values=image)
            return output.logits, output.pred_boxes

    return Boxes().eval(), processor


def _export(name: str, quantised: bool, folder: Path) -> None:
    import torch

    module, processor = load_torch(name)
    card = _describe(module.model, processor)
    size = card.fixed_size or (640, 480)
    example = torch.zeros(1, 3, size[1], size[0])
    with torch.no_grad():
        card.softmax = module(example)[0].shape[-1] > len(card.labels)
    network = runtime.export(module, (example,), () if card.fixed_size else (2, 3))
    if quantised:
        samples = [card.to_input(_dead_leaves(seed), size) for seed in range(12)]
        with contextlib.redirect_stdout(io.StringIO()):
            network = runtime.quantise_convolutions(network, samples)
    runtime.save(network, folder)
    (folder / CARD_FILE).write_text(card.model_dump_json(indent=1))


def _describe(model: Any, processor: Any) -> ModelCard:
    mean, spread = (processor.image_mean, processor.image_std) if processor.do_normalize else ([0] * 3, [1] * 3)
    size = dict(processor.size)
    return ModelCard(
        labels=[model.config.id2label.get(index, "N/A") for index in range(model.config.num_labels)],
        fixed_size=(size["width"], size["height"]) if size.get("width") else None,
        gain=tuple((processor.rescale_factor if processor.do_rescale else 1) / np.array(spread)),
        offset=tuple(-np.array(mean) / spread),
        softmax=False,
    )


def _dead_leaves(seed: int) -> Array:
    """Overlapping shapes of all sizes have the statistics of a photograph, so int8 ranges need no data set."""
    random = np.random.default_rng(seed)
    image = np.zeros((960, 1280, 3), np.uint8)
    smallest, saturation = random.choice([3, 6, 12, 24]), random.uniform(10, 70)
    for radius in np.minimum(smallest / np.sqrt(random.uniform(1e-4, 1, 2_000_000 // smallest**2)), 400)[:40_000]:
        colour = (random.uniform(0, 255) + random.normal(0, saturation, 3)).tolist()
        centre, axes = random.uniform(0, (1280, 960)), radius * random.uniform(0.1, 1.5, 2)
        if random.random() < 0.5:
            cv2.ellipse(image, (tuple(centre), tuple(2 * axes), random.uniform(0, 180)), colour, -1)
        else:
            cv2.rectangle(image, (centre - axes).astype(int).tolist(), (centre + axes).astype(int).tolist(), colour, -1)
    return image
