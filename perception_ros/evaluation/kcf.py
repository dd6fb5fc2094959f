"""KCF alone on OTB sequences: one pass from the first box, scored by the area under the success curve."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from perception_ros.core.errors import InputError
from perception_ros.evaluation.tracking import Scores
from perception_ros.geometry import boxes
from perception_ros.geometry.arrays import Array
from perception_ros.recordings.recording import IMAGE_SUFFIXES, numbered_files, read_image, read_numbers
from perception_ros.tracking.kcf import KCF

OVERLAPS = np.linspace(0, 1, 21)


def success(images: Iterable[Array], truth: Array) -> float:
    """`truth` has each frame's left, top, right and bottom; only the first is shown to the tracker."""
    kcf, found = KCF(), [boxes.to_centre_size(truth[:1])]
    for image in images:
        if 0 in kcf:
            found.append(kcf.update(image, [0], found[-1], np.ones(1, bool))[0])
        else:
            kcf.learn(image, [0], found[0])
    overlaps = np.diag(boxes.iou(boxes.from_centre_size(np.concatenate(found)), truth))
    return float((overlaps[:, None] > OVERLAPS).mean())


def score_otb(folder: Path) -> Scores:
    scores = {}
    for path in sorted([*folder.glob("groundtruth_rect.txt"), *folder.glob("*/groundtruth_rect.txt")]):
        rectangles, files = read_numbers(path, 4) - (1, 1, 0, 0), numbered_files(path.parent / "img", *IMAGE_SUFFIXES)
        if not files or len(files) != len(rectangles):
            raise InputError(f"{path} has {len(rectangles)} boxes for {len(files)} images")
        truth = np.hstack([rectangles[:, :2], rectangles[:, :2] + rectangles[:, 2:]])
        scores[path.parent.resolve().name] = {"AUC": success(map(read_image, files.values()), truth)}
    if not scores:
        raise InputError(f"{folder} has no OTB sequence: a folder with img/ and groundtruth_rect.txt")
    return scores | {"mean": {"AUC": float(np.mean([score["AUC"] for score in scores.values()]))}}
