"""The model as torch runs it, which an export is held to."""

from collections.abc import Callable, Sequence

import numpy as np

from perception_ros.core.types import Frame
from perception_ros.detection.config import DetectorConfig
from perception_ros.detection.detector import Detector
from perception_ros.detection.export import load_torch
from perception_ros.geometry import boxes
from perception_ros.geometry.arrays import Array

SURE, SAME_BOX = 0.75, 0.7  # a score, and an IoU


class TorchDetector(Detector):
    def __init__(self, config: DetectorConfig) -> None:
        super().__init__(config)
        self._module = load_torch(config.model)[0]

    def _network(self, width: int, height: int) -> Callable[[Array], tuple[Array, ...]]:
        import torch

        def infer(image: Array) -> tuple[Array, ...]:
            with torch.no_grad():
                return tuple(output.numpy() for output in self._module(torch.from_numpy(image)))

        return infer


def agreement(first: Detector, second: Detector, images: Sequence[Array]) -> tuple[int, int]:
    """How many of the boxes that either is sure of the other has too, and how many there are."""
    matched = total = 0
    for image in images:
        found = [detector.update(Frame(0, "", image)) for detector in (first, second)]
        for one, other in (found, found[::-1]):
            sure = one.take(one.scores > SURE)
            same = (boxes.iou(sure.boxes, other.boxes) > SAME_BOX) & (sure.labels[:, None] == other.labels)
            matched, total = matched + int(np.count_nonzero(same.any(axis=1))), total + len(sure)
    return matched, total
