"""What the scans say about the world itself: how far each bearing is clear, and what never moves."""

import math
from dataclasses import dataclass

import numpy as np

from perception_ros.geometry.arrays import Array, compiled, inlined

BEARINGS = 720
HEAD_HEIGHT = 1.8  # metres; branches and ceilings hide nothing
MAP_CELL, MAP_SIDE = 0.15, 512  # the map wraps round, so it needs no origin
SETTLED, FORGOTTEN = 0.6, 3.0  # seconds
NOBODY = -1


@dataclass
class WorldScan:
    points: Array  # (N, 3) in the tracks' frame
    heights: Array
    starts: Array  # each cluster's first point, then N
    sensor: Array  # x, y
    nearest: Array  # (BEARINGS, 3) range, x and y of the first obstacle on each bearing
    static: Array  # (N,) part of the scenery
    owners: Array  # (N,) serial of the track that took each point


@inlined
def bearing_of(x: float, y: float, sensor: Array) -> int:
    return int((math.atan2(y - sensor[1], x - sensor[0]) / (2 * math.pi) + 1) * BEARINGS) % BEARINGS


@compiled
def nearest_obstacles(points: Array, heights: Array, sensor: Array) -> Array:
    nearest = np.full((BEARINGS, 3), np.inf)
    for i in range(len(points)):
        if heights[i] < HEAD_HEIGHT:
            x, y = points[i, 0], points[i, 1]
            distance, middle = math.sqrt((x - sensor[0]) ** 2 + (y - sensor[1]) ** 2), bearing_of(x, y, sensor)
            half_width = min(1 + int(0.07 / (distance + 1e-3) * BEARINGS / (2 * math.pi)), 30)  # a point is a voxel
            for step in range(middle - half_width, middle + half_width + 1):
                bearing = step - BEARINGS if step >= BEARINGS else step
                if distance < nearest[bearing, 0]:
                    nearest[bearing, 0], nearest[bearing, 1], nearest[bearing, 2] = distance, x, y
    return nearest


@compiled
def shadowed(positions: Array, radii: Array, sensor: Array, nearest: Array) -> Array:
    """Whether obstacles stand between the sensor and most of each object."""
    result = np.zeros(len(positions), np.bool_)
    for i in range(len(positions)):
        distance = math.hypot(positions[i, 0] - sensor[0], positions[i, 1] - sensor[1])
        if distance > radii[i]:
            middle = bearing_of(positions[i, 0], positions[i, 1], sensor)
            half_width = int(radii[i] / distance * BEARINGS / (2 * math.pi))
            bearings = np.arange(middle - half_width, middle + half_width + 1) % BEARINGS
            result[i] = np.mean(nearest[bearings, 0] < distance - radii[i]) > 0.4
    return result


class Scenery:
    """Places where obstacles that belong to no track have stayed. A person's track must not take those for its own."""

    def __init__(self) -> None:
        self._times = np.full((MAP_SIDE, MAP_SIDE, 2), -np.inf)  # first and last occupied

    def holds(self, points: Array, time: float) -> Array:
        return _holds(self._times, points, time)

    def update(self, scan: WorldScan, time: float) -> None:
        _note(self._times, scan.points, scan.heights, scan.owners, time)

    def clear(self, cuboid: Array) -> None:
        radius = cuboid[3] / 2 + MAP_CELL
        low, high = np.floor((cuboid[:2] - radius) / MAP_CELL), np.floor((cuboid[:2] + radius) / MAP_CELL)
        rows, columns = (np.arange(int(low[axis]), int(high[axis]) + 1) % MAP_SIDE for axis in range(2))
        self._times[rows[:, None], columns] = -np.inf


@inlined
def _cell(coordinate: float) -> int:
    return math.floor(coordinate / MAP_CELL) & (MAP_SIDE - 1)


@compiled
def _holds(times: Array, points: Array, time: float) -> Array:
    static = np.empty(len(points), np.bool_)
    for i in range(len(points)):
        row, column = _cell(points[i, 0]), _cell(points[i, 1])
        first, last = times[row, column, 0], times[row, column, 1]
        static[i] = last - first > SETTLED and time - last < FORGOTTEN
    return static


@compiled
def _note(times: Array, points: Array, heights: Array, owners: Array, time: float) -> None:
    for i in range(len(points)):
        if heights[i] < HEAD_HEIGHT and owners[i] == NOBODY:
            row, column = _cell(points[i, 0]), _cell(points[i, 1])
            first, last = times[row, column, 0], times[row, column, 1]
            if time - last > (FORGOTTEN if last - first > SETTLED else SETTLED / 2):
                times[row, column, 0] = time
            times[row, column, 1] = time
