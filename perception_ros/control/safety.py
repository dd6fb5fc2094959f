"""The speed from which the robot can stop short of whatever is in its way, named or not."""

import math

import numpy as np

from perception_ros.control.config import ControllerConfig, RobotConfig
from perception_ros.geometry.arrays import Array

SIDE_MARGIN = 0.05  # metres


def free_distance(points: Array, curvature: float, radius: float) -> float:
    """Metres that a disc can travel along an arc before it touches one of the (N, 2) points in its own frame."""
    x, y = points[:, 0], points[:, 1] * math.copysign(1, curvature)
    if abs(curvature) < 1e-3:
        along, aside = x, y
    else:
        turning = 1 / abs(curvature)
        along, aside = turning * np.arctan2(x, turning - y), turning - np.hypot(x, turning - y)
    ahead = (np.abs(aside) < radius) & (along > 0)
    return float((along[ahead] - np.sqrt(radius**2 - aside[ahead] ** 2)).min(initial=np.inf))


def safe_speed(points: Array, curvature: float, robot: RobotConfig, config: ControllerConfig) -> float:
    # The base turns later than it is told to, so the straight line must be clear as well as the arc.
    room = min(free_distance(points, bend, robot.radius + SIDE_MARGIN) for bend in (0.0, curvature / 2, curvature))
    lag = robot.braking * config.reaction_time
    return math.sqrt(lag**2 + 2 * robot.braking * max(room - config.stop_margin, 0)) - lag
