"""Forecast error on KITTI: from up to 2 s of the detections matched to a labelled track, to its label 1 s later."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from perception_ros.core.classes import class_of
from perception_ros.core.types import FORECAST_TIMES
from perception_ros.evaluation.tracking import Scores
from perception_ros.geometry.arrays import Array
from perception_ros.recordings.kitti import Kitti, read_labels
from perception_ros.recordings.stored import read_stored
from perception_ros.tracking import motion, table

PAST, AHEAD, PERIOD = 20, 10, 0.1  # frames, frames, seconds
FEWEST_DETECTIONS = 5
CLASSES = {"Car": ("car", 2.0), "Pedestrian": ("person", 1.0)}  # the label, and metres within which a detection matches


def windows(sequence: Kitti, labels: Path, detections: Path) -> dict[str, list[tuple[Array, Array]]]:
    """By class: (PAST, 4) x, y, yaw and variance of the detections, NaN where missed, with the later position."""
    truth, stored = read_labels(labels / f"{sequence.name}.txt"), read_stored(sequence, detections)
    result: dict[str, list[tuple[Array, Array]]] = {}
    for kind, (label, gate) in CLASSES.items():
        own = truth[truth["type"] == kind]
        numbers = np.unique(own["id"], return_inverse=True)[1]
        places = np.full((numbers.max(initial=-1) + 1, PAST + len(stored) + AHEAD, 2), np.nan)
        seen = np.full((*places.shape[:2], 4), np.nan)
        for frame, found in enumerate(stored):
            present, found = own["frame"] == frame, found.take(found.labels == label)
            places[numbers[present], PAST + frame] = sequence.to_cuboids(frame, own["cuboid"][present])[:, :2]
            distances = np.linalg.norm(places[numbers[present], PAST + frame, None] - found.cuboids[:, :2], axis=2)
            for row, column in zip(*linear_sum_assignment(np.minimum(distances, gate)), strict=True):
                if distances[row, column] < gate:
                    seen[numbers[present][row], PAST + frame] = (
                        *found.cuboids[column, [0, 1, 6]],
                        found.covariances[column, 0, 0],
                    )
        ends = np.argwhere(np.isfinite(seen[:, :-AHEAD, 0] + places[:, AHEAD:, 0]))
        pairs = [(seen[track, end + 1 - PAST : end + 1], places[track, end + AHEAD]) for track, end in ends]
        result[kind] = [pair for pair in pairs if np.isfinite(pair[0][:, 0]).sum() >= FEWEST_DETECTIONS]
    return result


def forecast_errors(model: motion.KalmanMotion, label: str, pairs: Sequence[tuple[Array, Array]]) -> Array:
    seen, later = (np.array(part) for part in zip(*pairs, strict=True))
    kind, tracks = class_of(label), table.blank(len(seen), 0)
    tracks["rounded"], tracks["acceleration"] = kind.rounded, kind.acceleration
    for step in range(PAST):
        found, known, noise = (
            np.isfinite(seen[:, step, 0]),
            tracks["located"].copy(),
            seen[:, step, 3, None, None] * np.eye(2),
        )
        tracks["yaw"][found] = seen[found, step, 2]
        old, new = np.flatnonzero(found & known), np.flatnonzero(found & ~known)
        model.correct(tracks, old, step * PERIOD, seen[old, step, :2], noise[old])
        model.start(tracks, new, step * PERIOD, seen[new, step, :2], noise[new], np.full(len(new), kind.speed))
    return np.asarray(np.linalg.norm(tracks["path"][:, list(FORECAST_TIMES).index(AHEAD * PERIOD)] - later, axis=1))


def score_motion(
    sequences: Sequence[Kitti], labels: Path, detections: Path, models: Mapping[str, motion.KalmanMotion]
) -> Scores:
    """Mean metres of error, by class and model."""
    gathered, scores = [windows(sequence, labels, detections) for sequence in sequences], {}
    for kind, (label, _) in CLASSES.items():
        if pairs := [pair for sequence in gathered for pair in sequence[kind]]:
            errors = {name: float(forecast_errors(model, label, pairs).mean()) for name, model in models.items()}
            scores[kind.lower()] = errors | {"forecasts": len(pairs)}
    return scores
