"""What the motion network is told at each measurement, in the frame of the track's heading.

The network corrects a Kalman filter, so its inputs are that filter's step. Training and tracking both come here.
"""

import math

import numpy as np

from perception_ros.geometry.arrays import Array, compiled
from perception_ros.tracking.motion import kalman_update

INNOVATION, VELOCITY, TURN, ELAPSED, STATURE = slice(0, 2), slice(2, 4), slice(4, 6), 6, 7
INPUTS = 18


@compiled
def filter_step(tracks: Array, rows: Array, time: float, positions: Array, noise: Array) -> Array:
    """Runs the Kalman update, turns each track's heading with it, and returns (N, INPUTS)."""
    before, elapsed = np.empty((len(rows), 4)), np.empty(len(rows))
    for n in range(len(rows)):
        before[n], elapsed[n] = tracks[rows[n]]["state"], max(time - tracks[rows[n]]["measured"], 0.0)
    kalman_update(tracks, rows, time, positions, noise)

    inputs = np.empty((len(rows), INPUTS), np.float32)
    for n in range(len(rows)):
        track, step = tracks[rows[n]], elapsed[n]
        velocity, old_velocity = complex(track["state"][2], track["state"][3]), complex(before[n, 2], before[n, 3])
        old_heading = complex(math.cos(track["heading"]), math.sin(track["heading"]))
        heading = velocity + 0.3 * old_heading  # holds steady at rest
        track["heading"] = math.atan2(heading.imag, heading.real)
        into = complex(math.cos(track["heading"]), -math.sin(track["heading"]))
        innovation = (
            complex(positions[n, 0] - before[n, 0], positions[n, 1] - before[n, 1]) - old_velocity * step
        ) * into
        change, turn, velocity = (velocity - old_velocity) * into, old_heading * into, velocity * into
        # Most things go where they face. Which end is its front may be wrong, so the angle is doubled.
        axis = complex(math.cos(2 * track["yaw"]), math.sin(2 * track["yaw"])) * into * into
        if step > 0.005:
            track["period"] = min(step, 1.1 * track["period"]) if track["period"] else step
        missed = max(step / max(track["period"], 0.005) - 1, 0.0)
        inputs[n, :8] = (
            innovation.real,
            innovation.imag,
            velocity.real,
            velocity.imag,
            turn.real,
            turn.imag,
            step,
            track["acceleration"] / 2,
        )
        inputs[n, 8:13] = (
            math.asinh(3 * change.real),
            math.asinh(3 * change.imag),
            axis.real,
            math.asinh(8 * axis.imag),
            math.log1p(missed),
        )
        inputs[n, 13], inputs[n, 14] = (
            math.log(step + 0.01) + 2.3,
            0.5 * math.log(noise[n, 0, 0] + noise[n, 1, 1]) + 1.5,
        )
        inputs[n, 15] = 0.5 * math.log(track["covariance"][2, 2] + track["covariance"][3, 3])
        inputs[n, 16], inputs[n, 17] = 2 / (1 + track["steps"]), track["rounded"]
    return inputs
