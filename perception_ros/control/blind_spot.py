"""A low obstacle sinks below a sensor's view as the robot nears it, just when it matters. This remembers it."""

import math

import numpy as np
from scipy.spatial import KDTree

from perception_ros.core.types import Scan
from perception_ros.geometry.arrays import Array
from perception_ros.geometry.poses import transform

REACH = 3.0  # metres
EDGE = math.radians(1.5)  # above the lowest return so far, within which a point may already have been missed
UNDERFOOT = 0.6  # metres from something tall
CELL = 0.05


class BlindSpot:
    def __init__(self) -> None:
        self.points = np.zeros((0, 3))  # in the fixed frame
        self._lowest = 0.0  # the elevation of the lowest return so far: all that is known of the sensor's view

    def update(self, scan: Scan, world_from_sensor: Array, tallest: float) -> None:
        sensor, points = (
            world_from_sensor[:3, 3],
            transform(world_from_sensor, scan.points[scan.heights < tallest].astype(float)),
        )
        points = points[np.hypot(*(points - sensor)[:, :2].T) < REACH]
        self._lowest = min(self._lowest, _elevations(points, sensor).min(initial=0))
        # Whatever reaches the sensor's height stays in view, and a person's feet must not be left behind as obstacles.
        tall = points[:, 2] > sensor[2] - 0.1
        low = points[~tall]
        if tall.any() and len(low):
            low = low[np.isinf(KDTree(points[tall, :2]).query(low[:, :2], distance_upper_bound=UNDERFOOT)[0])]
        unseen = (_elevations(self.points, sensor) < self._lowest + EDGE) & (
            np.hypot(*(self.points - sensor)[:, :2].T) < REACH
        )
        self.points = np.unique(np.round(np.vstack([self.points[unseen], low]) / CELL), axis=0) * CELL


def _elevations(points: Array, sensor: Array) -> Array:
    return np.arctan2(points[:, 2] - sensor[2], np.hypot(*(points - sensor)[:, :2].T))
