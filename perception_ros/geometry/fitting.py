"""Places a whole box on the few faces of an object that a range sensor sees. Points are (N, 3), z up."""

import math

import numpy as np

from perception_ros.geometry.arrays import Array, compiled

FACE_DEPTH = 0.3  # metres; how far a face such as a car's rear departs from a plane
EDGE_SIGMA = 0.1  # metres


@compiled
def extent(points: Array, yaw: float) -> tuple[float, float, float, float]:
    """Least and greatest coordinate along the heading, then across it."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    back = right = np.inf
    front = left = -np.inf
    for i in range(len(points)):
        along, across = cos * points[i, 0] + sin * points[i, 1], cos * points[i, 1] - sin * points[i, 0]
        back, front, right, left = min(back, along), max(front, along), min(right, across), max(left, across)
    return back, front, right, left


@compiled
def l_shape_yaw(points: Array, around: float, reach: float) -> float:
    """The yaw within `reach` of `around` whose rectangle has the most points hugging its sides."""
    sample = np.ascontiguousarray(points[:: 1 + len(points) // 150])
    best_yaw, best_closeness = around, -1.0
    for step in range(31):
        # Outwards from the middle, so that a tie keeps the heading it had.
        yaw = around + reach * ((step + 1) // 2) / 15 * (1 if step % 2 else -1)
        back, front, right, left = extent(sample, yaw)
        cos, sin = math.cos(yaw), math.sin(yaw)
        closeness = 0.0
        for i in range(len(sample)):
            along, across = cos * sample[i, 0] + sin * sample[i, 1], cos * sample[i, 1] - sin * sample[i, 0]
            closeness += 1 / (0.1 + min(along - back, front - along, across - right, left - across))
        if closeness > best_closeness:
            best_yaw, best_closeness = yaw, closeness
    return best_yaw


@compiled
def place_box(
    points: Array, yaw: float, length: float, width: float, sensor: Array, expected: Array
) -> tuple[float, float, float, float]:
    """Centre x, y of a box of known size and yaw, and its standard deviation along and across.

    A face that the sensor sees pins an axis. Along any other, such as where the object is partly hidden,
    the box moves from `expected` only as far as it must to hold the points.
    """
    along, along_sigma = _place_axis(points, yaw, length, width, sensor, expected)
    across, across_sigma = _place_axis(points, yaw + math.pi / 2, width, length, sensor, expected)
    cos, sin = math.cos(yaw), math.sin(yaw)
    return cos * along - sin * across, sin * along + cos * across, along_sigma, across_sigma


@compiled
def _place_axis(
    points: Array, yaw: float, size: float, other_size: float, sensor: Array, expected: Array
) -> tuple[float, float]:
    cos, sin = math.cos(yaw), math.sin(yaw)
    low, high, _, _ = extent(points, yaw)
    viewpoint, spare = cos * sensor[0] + sin * sensor[1], size - (high - low)
    if viewpoint < low or viewpoint > high:
        edge = low if viewpoint < low else high
        face_start, face_end = np.inf, -np.inf
        for i in range(len(points)):
            if abs(cos * points[i, 0] + sin * points[i, 1] - edge) < FACE_DEPTH:
                across = cos * points[i, 1] - sin * points[i, 0]
                face_start, face_end = min(face_start, across), max(face_end, across)
        if face_end - face_start > min(0.4 * other_size, 1.0) or spare < 0.15 * size:
            return edge + (size / 2 if viewpoint < low else -size / 2), EDGE_SIGMA
    if spare < 0.15 * size:
        return (low + high) / 2, EDGE_SIGMA + abs(spare) / 2
    return min(max(cos * expected[0] + sin * expected[1], high - size / 2), low + size / 2), EDGE_SIGMA + spare / 2


@compiled
def place_body(points: Array, width: float, sensor: Array) -> tuple[float, float]:
    """Centre x, y of a rounded body, which lies a little behind the surface that the sensor sees."""
    x, y = points[:, 0].mean(), points[:, 1].mean()
    behind = 0.15 * width / max(math.hypot(x - sensor[0], y - sensor[1]), 0.1)
    return x + (x - sensor[0]) * behind, y + (y - sensor[1]) * behind


def covariance(yaw: Array, along_sigma: Array, across_sigma: Array) -> Array:
    """(N, 2, 2) covariances of ellipses turned by yaw."""
    cos, sin, along, across = np.cos(yaw), np.sin(yaw), along_sigma**2, across_sigma**2
    skew = (along - across) * cos * sin
    entries = [along * cos**2 + across * sin**2, skew, skew, along * sin**2 + across * cos**2]
    return np.stack(entries, axis=-1).reshape(-1, 2, 2)
