"""Motion on the ground plane. A track holds its state at its last measurement, and is predicted on demand."""

import numpy as np

from perception_ros.core.types import FORECAST_TIMES
from perception_ros.geometry.arrays import Array, compiled, inlined

KNOT = float(FORECAST_TIMES[0])
MANOEUVRE_TIME = 0.25  # seconds for which an acceleration lasts; sets the white-noise density
AT_REST = np.diag([0.15, 0.15, 0.7, 0.7]) ** 2
OUTLIER = 9.0  # squared Mahalanobis distance past which a measurement is trusted less


class KalmanMotion:
    """Constant velocity."""

    def start(self, tracks: Array, rows: Array, time: float, positions: Array, noise: Array, speeds: Array) -> None:
        """`noise` is each position's covariance, `speeds` the standard deviation of the unknown velocity."""
        covariance = np.zeros((len(rows), 4, 4))
        covariance[:, :2, :2] = noise
        covariance[:, 2, 2] = covariance[:, 3, 3] = speeds**2
        tracks["covariance"][rows], tracks["state"][rows] = covariance, np.pad(positions, ((0, 0), (0, 2)))
        tracks["position"][rows] = tracks["origin"][rows] = positions
        tracks["path"][rows] = positions[:, None]
        for name, value in {
            "velocity": 0,
            "memory": 0,
            "steps": 0,
            "spread": 1,
            "located": True,
            "measured": time,
        }.items():
            tracks[name][rows] = value

    def correct(self, tracks: Array, rows: Array, time: float, positions: Array, noise: Array) -> None:
        kalman_update(tracks, rows, time, np.ascontiguousarray(positions), np.ascontiguousarray(noise))


def hold_still(tracks: Array, rows: Array, time: float) -> None:
    """For objects whose points are where they have long been: a better sign of rest than any fitted box."""
    tracks["state"][rows, 2:] = tracks["velocity"][rows] = tracks["memory"][rows] = tracks["steps"][rows] = 0
    tracks["state"][rows, :2], tracks["path"][rows] = tracks["position"][rows], tracks["position"][rows, None]
    tracks["covariance"][rows], tracks["spread"][rows], tracks["measured"][rows] = AT_REST, 1, time


def vouch(tracks: Array, rows: Array) -> None:
    tracks["vouched"][rows] = np.column_stack([tracks[name][rows] for name in ("measured", "position", "velocity")])


def fall_back(tracks: Array, rows: Array) -> None:
    """Forgets all motion since `vouch`."""
    time, position, velocity = np.split(tracks["vouched"][rows], (1, 3), axis=1)
    tracks["position"][rows], tracks["velocity"][rows], tracks["state"][rows] = (
        position,
        velocity,
        tracks["vouched"][rows, 1:],
    )
    tracks["path"][rows] = position[:, None] + FORECAST_TIMES[:, None] * velocity[:, None]
    tracks["measured"][rows] = tracks["scanned"][rows] = time[:, 0]
    tracks["mismatches"][rows] = tracks["memory"][rows] = tracks["boxed"][rows] = 0


def shift(tracks: Array, rows: Array, offsets: Array) -> None:
    """Moves tracks without taking that for motion."""
    tracks["state"][rows, :2] += offsets
    tracks["position"][rows] += offsets
    tracks["path"][rows] += offsets[:, None]


@inlined
def _along_path(track: Array, elapsed: float, axis: int) -> float:
    start, velocity, path = track["position"][axis], track["velocity"][axis], track["path"]
    if elapsed <= KNOT:
        bend = path[0, axis] - start - velocity * KNOT
        return float(start + velocity * elapsed + bend * (max(elapsed, 0.0) / KNOT) ** 2)
    knot = min(int(elapsed / KNOT), len(path) - 1)
    return float(path[knot - 1, axis] + (path[knot, axis] - path[knot - 1, axis]) * (elapsed / KNOT - knot))


@compiled
def predict(tracks: Array, time: float) -> tuple[Array, Array]:
    """Positions, NaN for tracks that are not located, and their covariances."""
    positions, covariances = np.full((len(tracks), 2), np.nan), np.zeros((len(tracks), 2, 2))
    for i in range(len(tracks)):
        track = tracks[i]
        if track["located"]:
            elapsed = time - track["measured"]
            positions[i, 0], positions[i, 1] = _along_path(track, elapsed, 0), _along_path(track, elapsed, 1)
            spread = track["spread"][min(int(max(elapsed, 0.0) / KNOT + 0.9), len(FORECAST_TIMES))]
            covariances[i] = _grown(track["covariance"], max(elapsed, 0.0), track["acceleration"])[:2, :2] * spread
    return positions, covariances


@compiled
def forecast(tracks: Array, time: float) -> Array:
    paths = np.full((len(tracks), len(FORECAST_TIMES), 2), np.nan)
    for i in range(len(tracks)):
        if tracks[i]["located"]:
            for knot in range(len(FORECAST_TIMES)):
                for axis in range(2):
                    paths[i, knot, axis] = _along_path(
                        tracks[i], time - tracks[i]["measured"] + FORECAST_TIMES[knot], axis
                    )
    return paths


@compiled
def _grown(covariance: Array, elapsed: float, acceleration: float) -> Array:
    grown = covariance.copy()
    for axis in range(2):
        for other in range(4):
            grown[axis, other] += elapsed * grown[axis + 2, other]
    density = acceleration**2 * MANOEUVRE_TIME
    for axis in range(2):
        for other in range(4):
            grown[other, axis] += elapsed * grown[other, axis + 2]
    for axis in range(2):
        grown[axis, axis] += density * elapsed**3 / 3
        grown[axis, axis + 2] += density * elapsed**2 / 2
        grown[axis + 2, axis] += density * elapsed**2 / 2
        grown[axis + 2, axis + 2] += density * elapsed
    return grown


@inlined
def mahalanobis(dx: float, dy: float, xx: float, xy: float, yy: float) -> float:
    """Squared, under the covariance [[xx, xy], [xy, yy]]."""
    return (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / (xx * yy - xy * xy)


@compiled
def kalman_update(tracks: Array, rows: Array, time: float, positions: Array, noise: Array) -> None:
    for n in range(len(rows)):
        track = tracks[rows[n]]
        elapsed = max(time - track["measured"], 0.0)
        state, prior = track["state"], _grown(track["covariance"], elapsed, track["acceleration"])
        state[:2] += elapsed * state[2:]
        dx, dy = positions[n, 0] - state[0], positions[n, 1] - state[1]
        total = prior[:2, :2] + noise[n]
        total *= max(1.0, np.sqrt(mahalanobis(dx, dy, total[0, 0], total[0, 1], total[1, 1]) / OUTLIER))
        determinant = total[0, 0] * total[1, 1] - total[0, 1] ** 2
        for row in range(4):
            gain_x = (prior[row, 0] * total[1, 1] - prior[row, 1] * total[0, 1]) / determinant
            gain_y = (prior[row, 1] * total[0, 0] - prior[row, 0] * total[0, 1]) / determinant
            state[row] += gain_x * dx + gain_y * dy
            for column in range(4):
                track["covariance"][row, column] = (
                    prior[row, column] - gain_x * prior[column, 0] - gain_y * prior[column, 1]
                )
        track["position"][:], track["velocity"][:] = state[:2], state[2:]
        for knot in range(len(FORECAST_TIMES)):
            track["path"][knot, :] = state[:2] + FORECAST_TIMES[knot] * state[2:]
        track["measured"] = max(time, track["measured"])
        track["steps"] += 1
