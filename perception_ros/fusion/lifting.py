"""Fits a whole, oriented box to an object's visible points."""

import math

import numpy as np

from perception_ros.geometry.arrays import Array, compiled
from perception_ros.geometry.boxes import outline
from perception_ros.geometry.camera import FlatPose, Lens
from perception_ros.geometry.fitting import extent, l_shape_yaw, place_body, place_box


@compiled
def vertical_span(
    points: Array, heights: Array, pixels: Array, box: Array, focal_length: float
) -> tuple[float, float, float]:
    """z of the object's bottom, its top and the ground. The image box tells what the beams missed."""
    metres_a_pixel = pixels[:, 2].min() / focal_length
    ground = np.median(points[:, 2] - heights)
    bottom = points[:, 2].min() - (box[3] - pixels[:, 1].max()) * metres_a_pixel
    top = points[:, 2].max() + (pixels[:, 1].min() - box[1]) * metres_a_pixel
    bottom = ground if bottom < ground + 0.25 else bottom
    return bottom, max(top, bottom + 0.05), ground


@compiled
def fit_body(points: Array, size: Array, bottom: float, top: float, sensor: Array) -> Array:
    """A person, a rider, or with a `size` of NaN anything whose class says nothing of its size."""
    yaw = l_shape_yaw(points, 0.0, math.pi / 4)
    back, front, right, left = extent(points, yaw)
    length, width = front - back, left - right
    if (length < width) != (size[0] < 1.3 * size[1]):  # a person faces across their shoulders
        yaw, length, width = yaw + math.pi / 2, width, length
    length, width = (max(length, 0.1), max(width, 0.1)) if math.isnan(size[0]) else (size[0], size[1])
    x, y = place_body(points, width, sensor)
    return np.array([x, y, (bottom + top) / 2, length, width, top - bottom, yaw])


@compiled
def fit_vehicle(
    points: Array,
    size: Array,
    ground: float,
    top: float,
    sensor: Array,
    box: Array,
    pose: FlatPose,
    lens: Lens,
    image_width: int,
) -> Array:
    """Of the boxes that hold the points, the one whose outline is most like the 2D box."""
    height = min(max(top - ground, 0.85 * size[2]), 1.6 * size[2])
    stature = height / size[2]
    middle = np.array([points[:, 0].mean(), points[:, 1].mean()])
    sight = math.atan2(middle[1] - sensor[1], middle[0] - sensor[0])
    sides = l_shape_yaw(points, sight, math.pi / 4)
    best, best_score = np.full(7, np.nan), -np.inf
    for yaw in (sides, sides + math.pi / 2):
        back, front, right, left = extent(points, yaw)
        usual_length, usual_width = size[0] * stature**0.5, size[1] * stature**0.35
        length = min(max(front - back, usual_length), 2 * usual_length)
        width = min(max(left - right, usual_width), 1.1 * usual_width)
        overflow = max(left - right - 1.2 * width, 0) / width
        cos, sin = math.cos(yaw), math.sin(yaw)
        for along in (0.0, -0.2 * length, 0.2 * length, -0.5 * length, 0.5 * length):
            for across in (0.0, -0.5 * width, 0.5 * width):
                expected = middle + np.array([cos * along - sin * across, sin * along + cos * across])
                x, y, _, _ = place_box(points, yaw, length, width, sensor, expected)
                cuboid = np.array([x, y, ground + height / 2, length, width, height, yaw])
                u0, _, u1, _ = outline(cuboid, False, pose, lens)
                miss = abs(max(u0, 0) - box[0]) + abs(min(u1, image_width - 1) - box[2])
                # Most vehicles are seen from before or behind.
                score = -miss / (box[2] - box[0]) - overflow + 0.1 * (yaw == sides)
                if score > best_score + 1e-3:
                    best, best_score = cuboid, score
    return best
