"""Motion in the image: a constant-rate Kalman filter on centre and size, with noise that scales with the box."""

import numpy as np

from perception_ros.geometry import boxes
from perception_ros.geometry.arrays import Array

# Of centre x, centre y, width and height, in box heights.
MEASUREMENT_SIGMA = np.array([0.03, 0.03, 0.05, 0.05])
JITTER = np.array([0.15, 0.15, 0.15, 0.15])  # a root second
ACCELERATION = np.array([0.25, 0.1, 0.05, 0.05])  # a second, a root second
FIRST_RATE = np.array([1.5, 0.5, 0.2, 0.2])  # a second
DOUBT = 2.0  # extra noise of a box with a score of 0
FEWEST_FOR_SHIFT, SHIFT_GAIN = 3, 0.5
SMALLEST = 2.0  # pixels
SIZE_RATE_LASTS = 0.3  # seconds; a box that shrinks as it is hidden must not go on shrinking


def start(tracks: Array, rows: Array, time: float, found: Array) -> None:
    tracks["box"][rows], tracks["box_rate"][rows] = boxes.to_centre_size(found), 0
    tracks["box_covariance"][rows] = np.column_stack([MEASUREMENT_SIGMA**2, np.zeros(4), FIRST_RATE**2])
    tracks["boxed"][rows], tracks["box_time"][rows] = True, time


def predict(tracks: Array, time: float) -> Array:
    """Centres and sizes, NaN for tracks with no box."""
    elapsed = (time - tracks["box_time"])[:, None] * np.ones(4)
    elapsed[:, 2:] = np.minimum(elapsed[:, 2:], SIZE_RATE_LASTS)
    predicted = tracks["box"] + elapsed * tracks["box_rate"]
    predicted[:, 2:] = np.maximum(predicted[:, 2:], SMALLEST)
    predicted[~tracks["boxed"]] = np.nan
    return predicted


def correct(tracks: Array, rows: Array, time: float, found: Array, scores: Array | None = None) -> None:
    chosen = tracks[rows]
    elapsed = np.maximum(time - chosen["box_time"], 0)[:, None]
    value, mixed, rate = np.moveaxis(chosen["box_covariance"], -1, 0)
    density = ACCELERATION**2
    value = value + elapsed * (2 * mixed + elapsed * rate + JITTER**2) + density * elapsed**3 / 3
    mixed, rate = mixed + elapsed * rate + density * elapsed**2 / 2, rate + density * elapsed
    total = value + (MEASUREMENT_SIGMA * (1 if scores is None else 1 + DOUBT * (1 - scores[:, None]))) ** 2
    predicted = predict(chosen, time)
    innovation = boxes.to_centre_size(found) - predicted
    tracks["box"][rows] = predicted + value / total * innovation
    tracks["box_rate"][rows] += mixed / total * innovation
    kept = 1 - value / total
    tracks["box_covariance"][rows] = np.stack([value * kept, mixed * kept, rate - mixed**2 / total], axis=-1)
    tracks["box_time"][rows] = time


def common_shift(expected: Array, found: Array) -> Array:
    """How far a turn or a bump of the camera has moved all boxes, judged by those that still overlap a detection."""
    overlap = boxes.iou(expected, found)
    rows = np.flatnonzero(overlap.max(axis=1, initial=0) > 0.3)
    if len(rows) < FEWEST_FOR_SHIFT:
        return np.zeros(2)
    offsets = (boxes.to_centre_size(found[overlap[rows].argmax(axis=1)]) - boxes.to_centre_size(expected[rows]))[:, :2]
    return SHIFT_GAIN * np.median(offsets, axis=0) * len(rows) / (len(rows) + 2)
