"""Finds the ground: one plane near the sensor, then a march outwards that follows slopes and kerbs.

Points are (N, 3) float32, with the sensor at the origin and z roughly up.
"""

import math

import numpy as np

from perception_ros.geometry.arrays import Array, compiled, inlined

SECTORS = 128
RINGS = 96
RING_SCALE = 6.5  # rings per square root of a metre: 0.3 m deep at 1 m, 2 m deep at 40 m
FLAT_CELL = 0.2  # metres of height within a cell that still look like bare ground
PLANE_RANGE = 20.0
PLANE_TOLERANCE = 0.06
STEEPEST_PLANE = 0.3  # rise over run
STEEPEST_TERRAIN = 0.15  # beyond the plane's own slope
FLOOR_ABOVE_BASE = 0.2


class Ground:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._plane: Array | None = None

    def heights(self, points: Array, sensor_height: float = math.nan) -> Array:
        """Each point's height above the ground beneath it.

        `sensor_height` is above the robot's base, if known: a table top that fills the view is then no floor.
        """
        cells, lowest, tops = _bin_points(points)
        highest_floor = -0.02 if math.isnan(sensor_height) else FLOOR_ABOVE_BASE - sensor_height
        plane = _fit_plane(lowest, tops, highest_floor)
        if np.isfinite(plane[2]):
            self._plane = plane
        elif self._plane is not None:
            plane = self._plane
        elif math.isnan(sensor_height):
            plane = np.array([0, 0, points[:, 2].min(initial=0) - FLAT_CELL])
        else:
            plane = np.array([0, 0, -sensor_height])
        return _heights(points, cells, plane, _march(lowest, tops, plane))


@inlined
def turn_fraction(x: float, y: float) -> float:
    """Rises from 0 to 1 once round the origin, like the bearing but with no trigonometry."""
    slope = x / (abs(x) + abs(y) + np.float32(1e-9))
    return np.float32(0.25) * (np.float32(1) - slope if y >= 0 else np.float32(3) + slope)  # type: ignore[return-value]


@compiled
def _bin_points(points: Array) -> tuple[Array, Array, Array]:
    cells = np.empty(len(points), np.int32)
    for i in range(len(points)):
        x, y = points[i, 0], points[i, 1]
        ring = min(int(np.float32(RING_SCALE) * np.sqrt(np.sqrt(x * x + y * y))), RINGS - 1)
        cells[i] = min(int(turn_fraction(x, y) * np.float32(SECTORS)), SECTORS - 1) * RINGS + ring
    lowest = np.full((SECTORS * RINGS, 3), np.inf, np.float32)
    tops = np.full(SECTORS * RINGS, -np.inf, np.float32)
    for i in range(len(points)):
        cell, z = cells[i], points[i, 2]
        if z < lowest[cell, 2]:
            lowest[cell, 0], lowest[cell, 1], lowest[cell, 2] = points[i, 0], points[i, 1], z
        tops[cell] = max(tops[cell], z)
    return cells, lowest, tops


@compiled
def _fit_plane(lowest: Array, tops: Array, highest_floor: float) -> Array:
    """a, b, c of z = ax + by + c by RANSAC over flat cells; NaN if no floor is in sight."""
    flat = np.flatnonzero((lowest[:, 0] ** 2 + lowest[:, 1] ** 2 < PLANE_RANGE**2) & (tops - lowest[:, 2] < FLAT_CELL))
    flat = flat[:: 1 + len(flat) // 600]
    x, y, z = lowest[flat, 0].astype(np.float64), lowest[flat, 1].astype(np.float64), lowest[flat, 2].astype(np.float64)
    best, best_support = np.full(3, np.nan), 8
    if len(flat) <= best_support:
        return best
    for trial in range(1, 65):
        # Irrational strides spread the trials evenly, and give the same answer on every run.
        i, j, k = (
            int(trial * 0.6180340 % 1 * len(x)),
            int(trial * 0.4142136 % 1 * len(x)),
            int(trial * 0.7320508 % 1 * len(x)),
        )
        cross = (x[j] - x[i]) * (y[k] - y[i]) - (x[k] - x[i]) * (y[j] - y[i])
        a = ((z[j] - z[i]) * (y[k] - y[i]) - (z[k] - z[i]) * (y[j] - y[i])) / cross
        b = ((x[j] - x[i]) * (z[k] - z[i]) - (x[k] - x[i]) * (z[j] - z[i])) / cross
        c = z[i] - a * x[i] - b * y[i]
        if not (math.hypot(a, b) < STEEPEST_PLANE and c < highest_floor):
            continue
        support = 0
        for n in range(len(x)):
            above = z[n] - a * x[n] - b * y[n] - c
            support += int(abs(above) < PLANE_TOLERANCE) - 2 * int(above < -FLAT_CELL)  # little lies below a floor
        if support > best_support:
            best[0], best[1], best[2], best_support = a, b, c, support
    if math.isnan(best[2]):
        return best
    near = np.abs(z - best[0] * x - best[1] * y - best[2]) < PLANE_TOLERANCE
    x, y, z = x[near], y[near], z[near]
    dx, dy, dz = x - x.mean(), y - y.mean(), z - z.mean()
    xx, xy, yy, xz, yz = (
        (dx * dx).sum() + 0.01,
        (dx * dy).sum(),
        (dy * dy).sum() + 0.01,
        (dx * dz).sum(),
        (dy * dz).sum(),
    )
    a, b = (xz * yy - yz * xy) / (xx * yy - xy * xy), (yz * xx - xz * xy) / (xx * yy - xy * xy)
    return np.array([a, b, z.mean() - a * x.mean() - b * y.mean()])


@compiled
def _march(lowest: Array, tops: Array, plane: Array) -> Array:
    """The ground's height above the plane in each cell."""
    terrain = np.zeros(SECTORS * RINGS, np.float32)
    for sector in range(SECTORS):
        level, last_range = 0.0, 0.0
        for cell in range(sector * RINGS, (sector + 1) * RINGS):
            x, y, z = lowest[cell, 0], lowest[cell, 1], lowest[cell, 2]
            if z == np.inf:
                continue
            cell_range = math.sqrt(x * x + y * y)
            run, rise = cell_range - last_range, z - plane[0] * x - plane[1] * y - plane[2] - level
            # The foot of something upright counts only if it is about level with the last ground.
            if tops[cell] - z < FLAT_CELL:
                allowed = min(0.03 + STEEPEST_TERRAIN * run, 0.2 + 0.04 * run)
            else:
                allowed = 0.02 + 0.015 * run
            if last_range == 0:
                allowed = min(allowed, 0.05 + 0.03 * run)
            if -0.2 - STEEPEST_TERRAIN * min(run, 4 + 0.3 * run) < rise < allowed:
                level, last_range = level + rise, cell_range
            terrain[cell] = level
    return terrain


@compiled
def _heights(points: Array, cells: Array, plane: Array, terrain: Array) -> Array:
    heights = np.empty(len(points), np.float32)
    a, b, c = np.float32(plane[0]), np.float32(plane[1]), np.float32(plane[2])
    for i in range(len(points)):
        heights[i] = points[i, 2] - a * points[i, 0] - b * points[i, 1] - c - terrain[cells[i]]
    return heights
