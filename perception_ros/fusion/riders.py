"""A detector reports a person wherever it sees one. Those on or in a vehicle are not pedestrians."""

from dataclasses import replace

import numpy as np

from perception_ros.core.classes import class_of
from perception_ros.core.types import Detections
from perception_ros.geometry import boxes
from perception_ros.geometry.arrays import Array


def join_riders(detections: Detections) -> Detections:
    """A person above a bicycle or motorcycle becomes one `cyclist`."""
    labels, found = detections.labels.astype(object), detections.boxes.copy()
    keep = np.ones(len(labels), bool)
    cycles = np.flatnonzero(np.isin(detections.labels, ("bicycle", "motorcycle")))
    for cycle in cycles[np.argsort(-detections.scores[cycles])]:
        left, top, right, bottom = found[cycle]
        middle, height = (found[:, 0] + found[:, 2]) / 2, bottom - top
        astride = (labels == "person") & (middle > left) & (middle < right)
        astride &= (found[:, 1] < top - 0.2 * height) & (found[:, 1] > top - 1.6 * height)
        astride &= (found[:, 3] > top + 0.2 * height) & (found[:, 3] < bottom + 0.1 * height)
        if astride.any():
            rider = np.argmax(astride * detections.scores)
            labels[rider], keep[cycle] = "cyclist", False
            found[rider] = *np.minimum(found[rider, :2], (left, top)), *np.maximum(found[rider, 2:], (right, bottom))
    # The detector often boxes one cycle twice.
    keep[cycles] &= boxes.covered(found[cycles], found[labels == "cyclist"]).max(axis=1, initial=0) < 0.8
    return replace(detections, labels=labels.astype(str), boxes=found).take(keep)


def passengers(detections: Detections) -> Array:
    """Marks people who are framed by a vehicle's windows: wholly inside its box, and well above its wheels."""
    found = detections.boxes
    vehicles = found[np.array([class_of(label).family == "vehicle" for label in detections.labels], bool)]
    heights = vehicles[:, 3] - vehicles[:, 1]
    framed = (boxes.covered(found, vehicles) > 0.9) & (found[:, 3:] < vehicles[:, 3] - 0.35 * heights)
    return (detections.labels == "person") & framed.any(axis=1)
