"""All that is known about the tracks, one record each, in order of birth. Times are seconds on the tracker's clock."""

import numpy as np

from perception_ros.core.types import FORECAST_TIMES
from perception_ros.geometry.arrays import Array

LOOK_BINS = 2 * 108
UNITS = 64  # of each motion LSTM
MEMORY = 4 * UNITS + 6

TRACK = np.dtype(
    [
        ("serial", "i8"),  # private and ascending
        ("id", "i8"),  # public; 0 until confirmed
        ("named", "?"),  # a detector has seen it
        ("family", "i8"),
        ("rounded", "?"),
        ("fixture", "?"),  # of a class whose size is not known; only detections place it
        ("evidence", "f8"),  # log-odds that it is real
        ("score", "f8"),
        ("detections", "i8"),
        ("detected", "f8"),  # time of the last detection
        ("scanned", "f8"),  # time that obstacles last moved it
        ("sighted", "f8"),  # time that its image box was last measured
        ("lost_for", "f8"),  # seconds unmeasured while nothing hid it
        ("occluded", "?"),
        ("in_view", "?"),
        ("disputes", "i8"),  # detections in a row that put it somewhere else
        ("mismatches", "i8"),  # detections in a row that looked like someone else
        ("vouched", "f8", 5),  # time, x, y, vx and vy at the last detection that looked like it
        # On the ground, as of `measured`.
        ("located", "?"),
        ("measured", "f8"),
        ("steps", "i8"),
        ("support", "f8"),  # obstacle points that it usually has
        ("acceleration", "f8"),
        ("state", "f8", 4),  # the Kalman filter's x, y, vx, vy
        ("covariance", "f8", (4, 4)),
        ("position", "f8", 2),  # the motion model's own estimates
        ("velocity", "f8", 2),
        ("path", "f8", (len(FORECAST_TIMES), 2)),
        ("spread", "f8", 1 + len(FORECAST_TIMES)),  # scales the Kalman filter's covariance, now and along the path
        ("memory", "f4", MEMORY),
        ("heading", "f8"),  # of the frame that the LSTMs work in
        ("period", "f8"),  # seconds between its measurements when none is missed
        ("origin", "f8", 2),  # where it was first seen
        ("moved", "f8"),  # time that it was last moving
        ("z", "f8"),
        ("size", "f8", 3),
        ("size_weight", "f8"),
        ("yaw", "f8"),
        ("yaw_trust", "f8"),
        # In the image, as of `box_time`.
        ("boxed", "?"),
        ("box_time", "f8"),
        ("box", "f8", 4),  # centre and size
        ("box_rate", "f8", 4),
        ("box_covariance", "f8", (4, 3)),  # of each value, value with rate, and rate
        ("anchor", "f8", 3),  # u, v and depth of the 3D centre when the box was last moved
        ("look", "f4", LOOK_BINS),
    ],
    align=True,
)


def blank(count: int, first_serial: int) -> Array:
    tracks = np.zeros(count, TRACK)
    tracks["serial"] = first_serial + np.arange(count)
    for time in ("detected", "scanned", "sighted", "measured"):
        tracks[time] = -np.inf
    tracks["anchor"] = tracks["position"] = np.nan
    return tracks


def cuboids(tracks: Array, positions: Array) -> Array:
    return np.column_stack([positions, tracks["z"], tracks["size"], tracks["yaw"]])


def last_measured(tracks: Array) -> Array:
    """A located track is only as fresh as its position."""
    return np.where(tracks["located"], tracks["measured"], tracks["sighted"])
