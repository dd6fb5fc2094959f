"""Paths to learn motion from: simulated, or the user's own. Positions are complex numbers, x + iy."""

import csv
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from perception_ros.core.classes import class_of
from perception_ros.core.errors import InputError
from perception_ros.geometry.arrays import Array
from perception_ros.recordings.recording import read_lines

STEP = 0.05  # seconds between the samples of a path
SHORTEST = 3.0  # seconds


@dataclass(frozen=True)
class Route:
    label: str
    places: Array
    yaws: Array


def wander(random: np.random.Generator, shape: tuple[int, ...], step: float, lasting: float) -> Array:
    """Noise of unit variance along the last axis, which stays much the same for `lasting` seconds."""
    kept, white = np.exp(-step / lasting), random.standard_normal(shape)
    white[..., 0] /= np.sqrt(1 - kept**2)
    return np.asarray(lfilter([np.sqrt(1 - kept**2)], [1, -kept], white))


def _episodes(random: np.random.Generator, count: int, lasting: float, share: float, ramp: float) -> Array:
    """Zero, except for a share of the time in stretches of about `lasting` seconds, each with its own normal level."""
    stretch = np.cumsum(random.random(count) < STEP / lasting)
    levels = random.standard_normal(stretch[-1] + 1) * (random.random(stretch[-1] + 1) < share)
    return np.asarray(gaussian_filter1d(levels[stretch], ramp / STEP, mode="nearest"))


def _speeds(first: float, accelerations: Array, fastest: float) -> Array:
    """Braking ends at rest, and does not go on into reverse."""
    free = first + np.cumsum(accelerations) * STEP
    return np.asarray(
        gaussian_filter1d(
            np.minimum(free - np.minimum(np.minimum.accumulate(free), 0), fastest), 0.2 / STEP, mode="nearest"
        )
    )


def simulated(random: np.random.Generator, seconds: float) -> Route:
    count, label = int(seconds / STEP) + 2, str(random.choice(["car", "person", "cyclist"], p=[0.5, 0.42, 0.08]))
    if label == "person":
        lively = random.random() < 0.25  # indoors, or leading a robot; in a street people keep their course
        pace = np.clip(random.normal(1.3, 0.3), 0.3, 2.2) if random.random() < 0.93 else random.uniform(2, 4)
        resting = gaussian_filter1d(
            (_episodes(random, count, 4, 0.3 if lively else 0.04, 0.01) != 0) * 1.0, 0.35 / STEP, mode="nearest"
        )
        speeds = pace * (1 - resting) * (1 + 0.05 * wander(random, (count,), STEP, 2)) * (random.random() > 0.15)
        turning = 0.05 * wander(random, (count,), STEP, 1.0) + _episodes(
            random, count, 1.5, 0.4 if lively else 0.1, 0.25
        ) * (0.9 if lively else 0.3)
    else:
        fastest = 35.0 if label == "car" else 9.0
        first = fastest * random.beta(1.3, 3) * (random.random() > 0.12)
        accelerations = 0.25 * wander(random, (count,), STEP, 2) + _episodes(
            random, count, 4, 0.5, 0.5
        ) * random.choice([0.6, 1.2, 2.5], p=[0.4, 0.5, 0.1])
        speeds = _speeds(first, accelerations, fastest) * (random.random() > 0.4)
        sideways = 0.12 * wander(random, (count,), STEP, 2) + 1.6 * _episodes(random, count, 4, 0.25, 0.6)  # m/s^2
        turning = speeds * np.clip(sideways / (speeds**2 + 12), -0.2, 0.2)
    yaws = random.uniform(-np.pi, np.pi) + np.cumsum(turning) * STEP
    places = np.cumsum(speeds * np.exp(1j * yaws)) * STEP
    if label == "person":  # the body rocks from foot to foot, and weaves a little about its course
        stride = np.cumsum(2 * np.pi * STEP * random.uniform(0.8, 1.1) * (1 + 0.1 * wander(random, (count,), STEP, 2)))
        weave = gaussian_filter1d(wander(random, (2, count), STEP, 0.6), 0.15 / STEP) * random.uniform(0.01, 0.05)
        sway = random.uniform(0, 0.03) * 1j * np.sin(stride) + weave[0] + 1j * weave[1]
        places += sway * np.exp(1j * yaws) * (0.3 + 0.7 * np.minimum(speeds, 1))
    return Route(label, places, yaws)


def from_tracks_csv(path: Path) -> list[Route]:
    """The measured stretches of each track, smoothed. Fixtures and short tracks are left out."""
    lines = read_lines(path)
    separator = max(",;\t", key=lines[0].count) if lines else ","
    table = csv.DictReader(lines, delimiter=separator, skipinitialspace=True)
    table.fieldnames = [name.strip().lower() for name in table.fieldnames or ()]
    if missing := [name for name in ("stamp", "id", "label", "x", "y", "yaw") if name not in table.fieldnames]:
        raise InputError(f"{path} has no column '{missing[0]}' in its first line; it should be a tracks.csv")
    samples, labels = defaultdict(list), {}
    for row in table:
        try:
            if (row["x"] or "").strip() and float(row.get("age") or 0) < STEP:
                key = row.get("recording"), float(row["id"])
                samples[key].append([float(row[name]) for name in ("stamp", "x", "y", "yaw")])
                if not np.isfinite(samples[key][-1]).all():
                    raise ValueError("a value is not finite")
                labels[key] = row["label"].strip()
        except (ValueError, TypeError) as error:
            raise InputError(f"{path}, row {table.line_num}: {error}; numbers need a decimal point") from error
    routes = []
    for key, rows in samples.items():
        track = np.array(sorted(rows))
        for times, x, y, yaws in (part.T for part in np.split(track, np.flatnonzero(np.diff(track[:, 0]) > 0.5) + 1)):
            if times[-1] - times[0] >= SHORTEST and class_of(labels[key]).size:
                even = np.arange(0, times[-1] - times[0], STEP)
                places = np.pad(np.interp(even, times - times[0], x + 1j * y), 20, "reflect", reflect_type="odd")
                places = gaussian_filter1d(places, 0.15 / STEP)[20:-20]
                routes.append(
                    Route(labels[key], places, np.interp(even, times - times[0], np.unwrap(yaws, period=np.pi)))
                )
    if not routes:
        raise InputError(f"{path} has no 3D track of a person, rider, animal or vehicle that lasts {SHORTEST:g} s")
    return routes
