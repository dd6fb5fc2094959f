import math
from collections.abc import Callable

import numpy as np
from scipy.special import expit, logit, softmax

from perception_ros.core.errors import InputError
from perception_ros.core.types import Detections, Frame
from perception_ros.detection.config import DetectorConfig
from perception_ros.detection.export import CARD_FILE, ModelCard, prepared
from perception_ros.geometry import boxes
from perception_ros.geometry.arrays import Array
from perception_ros.inference import runtime

SMALLEST_INPUT = 640 * 480  # pixels; detectors are not trained on less
LOWEST_SCORE = 0.12  # weak boxes start no track, but keep one going
DUPLICATE_IOU = 0.7


class Detector:
    def __init__(self, config: DetectorConfig | None = None) -> None:
        self.config = config = config or DetectorConfig()
        self.precision = runtime.fastest_precision() if config.precision == "auto" else config.precision
        self.folder = prepared(config.model, quantised=self.precision == "int8")
        self.card = ModelCard.model_validate_json((self.folder / CARD_FILE).read_text())
        self._labels = np.array(self.card.labels)
        wanted = {name.strip() for name in config.classes.split(",")} - {""}
        if unknown := wanted - set(self.card.labels):
            raise InputError(f"detector.classes: {config.model} has no label '{min(unknown)}'")
        self._wanted = np.isin(self._labels, list(wanted)) if wanted else self._labels != "N/A"
        self._networks: dict[tuple[int, int], runtime.Network] = {}

    def reset(self) -> None:
        """The detector keeps nothing from one frame to the next."""

    def input_size(self, width: int, height: int) -> tuple[int, int]:
        pixels = min(max(width * height, SMALLEST_INPUT), self.config.max_pixels)
        scale = math.sqrt(pixels / (width * height))
        return self.card.fixed_size or (max(round(width * scale / 32), 1) * 32, max(round(height * scale / 32), 1) * 32)

    def _network(self, width: int, height: int) -> Callable[[Array], tuple[Array, ...]]:
        """Compiles for this image size, which takes about a second the first time."""
        size = self.input_size(width, height)
        if size not in self._networks:
            shape = (1, 3, size[1], size[0])
            self._networks[size] = runtime.Network(self.folder, self.config.threads, self.precision == "f32", shape)
        return self._networks[size]

    def update(self, frame: Frame) -> Detections:
        height, width = frame.image.shape[:2]
        logits, centred = self._network(width, height)(self.card.to_input(frame.image, self.input_size(width, height)))
        raw = (softmax(logits[0], axis=1)[:, :-1] if self.card.softmax else expit(logits[0])).astype(float)
        classes = raw.argmax(axis=1)
        # Families of models score differently, so the tracker is given scores with the threshold at 0.5.
        scores = expit(logit(raw.max(axis=1)) - logit(self.config.threshold or self.card.threshold))
        found = boxes.clip(boxes.from_centre_size(centred[0] * np.array([width, height] * 2, float)), width, height)
        rows = np.flatnonzero((scores > LOWEST_SCORE) & self._wanted[classes] & (boxes.area(found) > 4))
        rows = rows[boxes.distinct(found[rows], scores[rows], classes[rows], DUPLICATE_IOU)]
        return Detections.in_image(frame.stamp, frame.frame_id, self._labels[classes[rows]], scores[rows], found[rows])
