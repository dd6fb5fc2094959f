"""Where the tracks were a moment ago, so that a late detection is matched at its own stamp."""

from collections import deque
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from perception_ros.geometry.arrays import Array

Input = TypeVar("Input")


@dataclass
class Moment(Generic[Input]):
    time: float
    input: Input
    serials: Array
    values: Array

    def recall(self, serials: Array) -> Array:
        """The values of these tracks; NaN for those that did not exist."""
        recalled = np.full((len(serials), self.values.shape[1]), np.nan)
        _, wanted, held = np.intersect1d(serials, self.serials, assume_unique=True, return_indices=True)
        recalled[wanted] = self.values[held]
        return recalled


class History(Generic[Input]):
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.moments: deque[Moment[Input]] = deque()

    def record(self, time: float, measurement: Input, serials: Array, values: Array) -> None:
        self.moments.append(Moment(time, measurement, serials.copy(), values.copy()))
        while self.moments[0].time < time - self._seconds:
            self.moments.popleft()

    def nearest(self, time: float, within: float) -> Moment[Input] | None:
        moment = min(self.moments, key=lambda moment: abs(moment.time - time), default=None)
        return moment if moment and abs(moment.time - time) <= within else None

    def since(self, time: float) -> list[Moment[Input]]:
        return [moment for moment in self.moments if moment.time >= time]

    def amend(self, time: float, serials: Array, offsets: Array) -> None:
        """Applies a correction to the past too, or the next late detection would make it again."""
        for moment in self.since(time):
            _, wanted, held = np.intersect1d(serials, moment.serials, assume_unique=True, return_indices=True)
            moment.values[held] += offsets[wanted]
