"""How well each detection suits each track: one figure from 3D distance, image overlap and appearance."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from perception_ros.geometry import boxes
from perception_ros.geometry.arrays import Array, compiled
from perception_ros.tracking.motion import mahalanobis

GATE = 16.0  # squared Mahalanobis distance
DISTANCE_WEIGHT, OVERLAP_WEIGHT, LOOK_WEIGHT = 1.0, 1.0, 1.0
WIDENING = 0.15  # of a box, on each side
LEAST_OVERLAP = 0.2
LEAST_WEAK_OVERLAP = 0.35
STRANGER, TWIN = 0.6, 0.95  # similarities of look
LOOK_TO_RETURN = (0.78, 0.93)  # where it was due, and ASTRAY from there
ASTRAY, ASTRAY_GROWTH = 0.5, 0.6  # metres, and metres for each second unseen
LONG_GAP = 0.6  # seconds without a measurement, after which position alone proves no identity


@dataclass(frozen=True)
class Cues:
    """What can be compared, for tracks or for detections. Whatever is not known is NaN, or a zero look."""

    families: Array
    positions: Array
    covariances: Array
    boxes: Array
    looks: Array


@compiled
def _nearness(first: Array, first_covariances: Array, second: Array, second_covariances: Array) -> Array:
    """1 at the same spot, 0 outside the gate, NaN if either is not located. A vague track gains nothing by it."""
    result = np.zeros((len(first), len(second)))
    for i in range(len(first)):
        for j in range(len(second)):
            a, b = first_covariances[i], second_covariances[j]
            xx, xy, yy = a[0, 0] + b[0, 0], a[0, 1] + b[0, 1], a[1, 1] + b[1, 1]
            distance = mahalanobis(first[i, 0] - second[j, 0], first[i, 1] - second[j, 1], xx, xy, yy)
            if math.isnan(distance):
                result[i, j] = np.nan
            elif distance < GATE:
                vagueness = math.log((xx * yy - xy * xy) / (b[0, 0] * b[1, 1] - b[0, 1] ** 2))
                result[i, j] = math.exp(-(distance + vagueness) / 8)
    return result


def _overlap(first: Array, second: Array) -> Array:
    """IoU of widened boxes, so that a quick target still overlaps itself, lessened where heights and feet disagree."""
    first_wide, second_wide = (b + WIDENING * (b[:, 2:3] - b[:, :1]) * (-1, 0, 1, 0) for b in (first, second))
    tops, bottoms = (first[:, 1:2], second[:, 1]), (first[:, 3:], second[:, 3])
    upright = (np.minimum(*bottoms) - np.maximum(*tops)) / np.maximum(np.maximum(*bottoms) - np.minimum(*tops), 1e-9)
    return boxes.iou(first_wide, second_wide) * np.fmax(upright, 0)


def affinities(tracks: Cues, detections: Cues, gaps: Array, weak: Array) -> tuple[Array, Array]:
    """The affinity of each pair, 0 where it is ruled out, and whether the pair agrees in 3D.

    `gaps` are the seconds since each track was measured; `weak` marks detections with low scores.
    """
    nearness = _nearness(tracks.positions, tracks.covariances, detections.positions, detections.covariances)
    overlap = _overlap(tracks.boxes, detections.boxes)
    similarity = tracks.looks @ detections.looks.T
    ranged, looked = np.isfinite(nearness), similarity > 0
    framed = np.isfinite(tracks.boxes[:, :1] + detections.boxes[:, 0])
    likeness = np.clip((similarity - STRANGER) / (TWIN - STRANGER), 0, 1)
    total = DISTANCE_WEIGHT * np.nan_to_num(nearness) + OVERLAP_WEIGHT * overlap + LOOK_WEIGHT * likeness
    weight = DISTANCE_WEIGHT * ranged + OVERLAP_WEIGHT * framed + LOOK_WEIGHT * looked

    near, returning = nearness > 0, gaps[:, None] > LONG_GAP
    overlapping = overlap > np.where(weak, LEAST_WEAK_OVERLAP, LEAST_OVERLAP)
    # Fusion sometimes ranges what stands before or behind an object, so a box that KCF is on may overrule it.
    misranged = (overlap > 0.6) & (likeness > 0.7) & ~returning
    allowed = np.where(ranged, near | misranged, overlapping) & (tracks.families[:, None] == detections.families)
    if returning.any() and looked.any():
        # The farther from where it was due, the more alike it must look, and the more often it must be seen there.
        astray = np.nan_to_num(np.linalg.norm(tracks.positions[:, None] - detections.positions, axis=2))
        astray /= ASTRAY + ASTRAY_GROWTH * np.clip(gaps, 0, 4)[:, None]
        allowed &= ~(returning & looked & (similarity < np.interp(astray, (0.3, 1), LOOK_TO_RETURN)))
        near &= ~(returning & looked & (astray > 1))
    return np.where(allowed, total / np.maximum(weight, 1e-9) + 1e-6, 0), near


def assign(affinity: Array, passes: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Hungarian matching, once for each pair of track and detection masks, on what earlier passes left."""
    matched = np.full(len(affinity), -1)
    for track_mask, detection_mask in passes:
        open_detections = detection_mask.copy()
        open_detections[matched[matched >= 0]] = False
        rows, columns = np.flatnonzero(track_mask & (matched < 0)), np.flatnonzero(open_detections)
        block = affinity[rows[:, None], columns]
        first, second = linear_sum_assignment(block, maximize=True)
        good = block[first, second] > 0
        matched[rows[first[good]]] = columns[second[good]]
    rows = np.flatnonzero(matched >= 0)
    return rows, matched[rows]
