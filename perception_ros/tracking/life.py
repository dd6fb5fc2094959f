"""When a track is believed, published and given up."""

from collections.abc import Iterator

import numpy as np
from scipy.special import logit

from perception_ros.geometry.arrays import Array
from perception_ros.tracking import table
from perception_ros.tracking.config import TrackerConfig

STRONGEST_DETECTION = 3.0  # log-odds
MOST_EVIDENCE = 12.0
MISS = 0.7  # log-odds lost each time that the detector overlooks a track in plain view
TENTATIVE_AGE = 0.35  # seconds
UNNAMED_REST = 4.0  # seconds for which an unnamed obstacle stays a track after it stops
UNNAMED_JOURNEY = 0.8  # metres that it must first travel


def credit(tracks: Array, rows: Array, scores: Array, time: float) -> None:
    gain = np.clip(logit(scores), -0.3, STRONGEST_DETECTION)
    tracks["evidence"][rows] = np.minimum(tracks["evidence"][rows] + gain, MOST_EVIDENCE)
    tracks["detections"][rows] += 1
    tracks["score"][rows] += (scores - tracks["score"][rows]) / np.minimum(tracks["detections"][rows], 10)
    tracks["detected"][rows], tracks["named"][rows] = time, True


def debit(tracks: Array, overlooked: Array) -> None:
    """Something that has travelled is real whatever the detector thinks; a low camera may see only its legs."""
    tracks["evidence"][overlooked & ~(_travelled(tracks) & (tracks["id"] > 0) & (tracks["scanned"] > tracks["detected"]))] -= MISS


def confirm(tracks: Array, config: TrackerConfig, ids: Iterator[int], time: float) -> None:
    mover = _travelled(tracks) & (tracks["steps"] >= 5) & (tracks["moved"] == time) & (tracks["measured"] == time)
    believed = np.where(tracks["named"], tracks["evidence"] >= config.confirmation, mover)
    for row in np.flatnonzero(believed & (tracks["id"] == 0)):
        tracks["id"][row] = next(ids)


def survivors(tracks: Array, config: TrackerConfig, time: float, elapsed: float, detector_period: float) -> Array:
    gap = time - table.last_measured(tracks)
    tracks["lost_for"] = np.minimum(tracks["lost_for"] + elapsed * ~tracks["occluded"], gap)
    kept = (tracks["lost_for"] <= config.lost_age + detector_period) & (gap <= config.occluded_age)
    kept &= (tracks["id"] > 0) | (gap <= TENTATIVE_AGE + detector_period * tracks["named"])
    named = tracks["evidence"] > np.where(tracks["id"] > 0, -MOST_EVIDENCE, -1.0)
    # KCF will follow a patch of wall for ever, so a box with no range needs the detector.
    named &= tracks["located"] | (time - tracks["detected"] <= config.occluded_age + detector_period)
    unnamed = (time - tracks["moved"] < np.where(tracks["id"] > 0, UNNAMED_REST, 0.5)) & (gap < config.lost_age)
    return kept & np.where(tracks["named"], named, unnamed)


def published(tracks: Array, config: TrackerConfig, time: float) -> Array:
    fresh = time - table.last_measured(tracks) <= config.coast_age
    return (tracks["id"] > 0) & (fresh | (tracks["occluded"] & tracks["named"])) & (tracks["evidence"] >= -2)


def _travelled(tracks: Array) -> Array:
    return np.hypot(*(tracks["position"] - tracks["origin"]).T) > UNNAMED_JOURNEY + 0.5 * tracks["size"][:, 0]
