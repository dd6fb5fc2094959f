"""Detections that another program saved: KITTI ones as AB3DMOT lays them out, and MOTChallenge's det.txt."""

from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from perception_ros.core.errors import InputError
from perception_ros.core.types import Detections
from perception_ros.geometry import fitting
from perception_ros.geometry.arrays import Array
from perception_ros.recordings.kitti import Kitti
from perception_ros.recordings.mot import CAMERA_FRAME, Mot
from perception_ros.recordings.recording import Recording, read_numbers

KITTI_LABELS = {1: "person", 2: "car", 3: "cyclist"}
PROBABILITY_THRESHOLD, LOG_ODDS_THRESHOLD = 0.6, 2.0
RANGE_EASING = 0.05  # log-odds a metre; a LiDAR detector's scores fall with the number of points
LEAST_SIGMA, SIGMA_GROWTH = 0.15, 0.003  # metres, and metres a metre of range


def read_stored(recording: Recording, folder: Path, threshold: float | None = None) -> list[Detections]:
    """One set for every frame. Scores that are not all from 0 to 1 are taken for log-odds."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder of detections")
    if isinstance(recording, Kitti):
        return _kitti(
            recording, _rows(folder, recording, [f"{recording.name}.txt", f"*/{recording.name}.txt"], 14, 0), threshold
        )
    if not isinstance(recording, Mot):
        raise InputError("stored detections go with a KITTI or MOT folder, whose frames are numbered")
    patterns = [f"{recording.name}.txt", f"{recording.name}/det/det.txt", "det/det.txt", "det.txt"]
    rows = _rows(folder, recording, patterns, 7, 1)
    scores, found = _scores(rows[:, 6], threshold), np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]])
    return [
        Detections.in_image(stamp, CAMERA_FRAME, np.full(len(own), "person"), scores[own], found[own])
        for stamp, own in zip(recording.stamps, _by_frame(rows, recording), strict=True)
    ]


def _kitti(recording: Kitti, rows: Array, threshold: float | None) -> list[Detections]:
    """Columns: frame, type, the 2D box, score, h, w, l, x, y, z, rotation_y."""
    if unknown := set(rows[:, 1].tolist()) - set(KITTI_LABELS):
        raise InputError(
            f"the detections of {recording.name} have type {min(unknown):g}; 1 is a pedestrian, 2 a car, 3 a cyclist"
        )
    ranges = np.hypot(rows[:, 10], rows[:, 12])
    scores, sigma = _scores(rows[:, 6], threshold, RANGE_EASING * (ranges - 30)), LEAST_SIGMA + SIGMA_GROWTH * ranges
    labels = np.array([KITTI_LABELS[kind] for kind in rows[:, 1]], str)
    covariances = fitting.covariance(np.zeros(len(rows)), sigma, sigma)
    return [
        Detections(
            stamp,
            recording.world,
            labels[own],
            scores[own],
            rows[own, 2:6],
            recording.to_cuboids(frame, rows[own, 7:]),
            covariances[own],
        )
        for frame, (stamp, own) in enumerate(zip(recording.stamps, _by_frame(rows, recording), strict=True))
    ]


def _rows(folder: Path, recording: Recording, patterns: list[str], columns: int, first_frame: int) -> Array:
    files = next((found for pattern in patterns if (found := sorted(folder.glob(pattern)))), None)
    if not files:
        raise InputError(f"{folder} has no detections for {recording.name}: looked for {', '.join(patterns)}")
    rows = np.concatenate([read_numbers(file, columns) for file in files])
    rows[:, 0] -= first_frame
    if not np.isfinite(rows).all():
        raise InputError(f"the detections of {recording.name} have a value that is not a number")
    if len(rows) and not 0 <= rows[:, 0].min() <= rows[:, 0].max() < len(recording.stamps):
        last = len(recording.stamps) - 1 + first_frame
        raise InputError(f"the detections of {recording.name} are not all in its frames, {first_frame} to {last}")
    return rows[np.argsort(rows[:, 0], kind="stable")]


def _by_frame(rows: Array, recording: Recording) -> list[Array]:
    return np.split(np.arange(len(rows)), np.searchsorted(rows[:, 0], np.arange(1, len(recording.stamps))))


def _scores(raw: Array, threshold: float | None, easing: Array | float = 0.0) -> Array:
    if ((raw >= 0) & (raw <= 1)).all():
        if threshold is not None and not 0 < threshold < 1:
            raise InputError(f"these scores run from 0 to 1, so the threshold cannot be {threshold:g}")
        return np.asarray(expit(logit(raw) - logit(threshold or PROBABILITY_THRESHOLD)))
    return np.asarray(expit(raw + easing - (LOG_ODDS_THRESHOLD if threshold is None else threshold)))
