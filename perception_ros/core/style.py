"""How a track is shown, the same in RViz and in video."""

import colorsys

import numpy as np

from perception_ros.core.classes import UNKNOWN
from perception_ros.core.types import Tracks

MOVING = 0.4  # m/s


def colour(tracks: Tracks, row: int) -> tuple[float, float, float]:
    """Red, green and blue from 0 to 1. Successive ids are far apart in hue."""
    if tracks.labels[row] == UNKNOWN:
        return 0.75, 0.75, 0.75
    return colorsys.hsv_to_rgb(int(tracks.ids[row]) * 0.618034 % 1, 0.7, 1.0)


def speed(tracks: Tracks, row: int) -> float:
    return float(np.hypot(*tracks.velocities[row, :2]))


def caption(tracks: Tracks, row: int) -> str:
    name = f"{tracks.labels[row]} {tracks.ids[row]}"
    return f"{name} {speed(tracks, row):.1f} m/s" if speed(tracks, row) > MOVING else name
