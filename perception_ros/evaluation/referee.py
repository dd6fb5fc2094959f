"""Judges a simulated follow against the simulator's ground truth, and films it."""

import math
import time
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from perception_ros.control.config import ControllerConfig, RobotConfig
from perception_ros.control.follower import wanted_gap
from perception_ros.core.frames import Frames
from perception_ros.core.types import Tracks
from perception_ros.drawing.film import Film
from perception_ros.geometry.arrays import Array
from perception_ros.recordings.video import Video
from perception_ros.simulation.simulator import Simulator
from perception_ros.simulation.worlds import START

MATCH = 0.6  # metres between a track and the person that it stands for
SETTLING = START + 3.0  # seconds before the gap counts
WORST_GAP_ERROR = 0.5  # metres RMS
LEAST_ON_TARGET = 0.9


def track_at(tracks: Tracks, position: Array, within: float) -> int | None:
    distances = np.nan_to_num(np.hypot(*(tracks.cuboids[:, :2] - position).T), nan=np.inf)
    return int(tracks.ids[distances.argmin()]) if distances.min(initial=np.inf) < within else None


@dataclass(frozen=True)
class Verdict:
    seconds: float
    travelled: float
    gap_error: float
    id_switches: int
    on_target: float  # share of frames in which the followed track was on the right person
    clearance: float
    latency_ms: tuple[float, float]  # median and p95

    @property
    def failures(self) -> list[str]:
        checks = {
            "the gap was not held": self.gap_error < WORST_GAP_ERROR,
            "the person changed id": self.id_switches == 0,
            "the right person was not followed": self.on_target >= LEAST_ON_TARGET,
            "the robot touched something": self.clearance > 0,
        }
        return [failure for failure, passed in checks.items() if not passed]

    def report(self, out: Path) -> str:
        return (
            f"Followed for {self.seconds:.0f} s over {self.travelled:.1f} m\n"
            f"  gap error       {self.gap_error:.2f} m RMS\n"
            f"  id switches     {self.id_switches}\n"
            f"  on target       {self.on_target:.0%} of frames\n"
            f"  least clearance {self.clearance:.2f} m\n"
            f"  latency         {self.latency_ms[0]:.1f} ms median, {self.latency_ms[1]:.1f} ms p95, scan to tracks\n"
            f"  video           {out / 'video.webm'}\n"
            + (f"FAILED: {'; '.join(self.failures)}" if self.failures else "PASSED")
        )


class Referee:
    def __init__(self, simulator: Simulator, controller: ControllerConfig, robot: RobotConfig, frames: Frames) -> None:
        self._simulator, self._controller, self._robot, self._film = simulator, controller, robot, Film(frames)
        self._sent: dict[int, tuple[float, Array]] = {}
        self._gap_errors: list[float] = []
        self._latencies: list[float] = []
        self._ids: list[int] = []
        self._pictures: list[Array] = []
        self._frames = self._on_target = 0
        self._travelled, self._clearance = 0.0, math.inf

    def note(self, value: Any) -> None:
        self._film.note(value)

    def after_step(self, sensed: bool) -> None:
        """Call as the step's range data is about to be sent."""
        simulator, person = self._simulator, self._simulator.world.people[0]
        position = person.position(simulator.time)
        offset = position - simulator.position
        self._travelled += abs(simulator.speed) * simulator.step_seconds
        self._clearance = min(
            self._clearance, simulator.world.clearance(simulator.position, simulator.time) - self._robot.radius
        )
        if simulator.time > SETTLING:
            gap = math.hypot(*offset)
            self._gap_errors.append(
                gap - wanted_gap(self._controller, float(offset @ person.velocity(simulator.time)) / gap)
            )
        if sensed:
            self._frames += 1
            self._sent[simulator.stamp] = time.perf_counter(), position

    def add_tracks(self, tracks: Tracks, target_id: int | None) -> None:
        if tracks.stamp not in self._sent:
            return
        sent, position = self._sent.pop(tracks.stamp)
        self._latencies.append(1000 * (time.perf_counter() - sent))
        if (number := track_at(tracks, position, MATCH)) is not None:
            self._ids.append(number)
            self._on_target += number == target_id

    def film(self, tracks: Tracks, target_id: int | None) -> None:
        simulator = self._simulator
        gap = math.hypot(*(simulator.world.people[0].position(simulator.time) - simulator.position))
        picture = self._film.draw(
            tracks, f"{simulator.time:4.1f} s   gap {gap:.2f} m   speed {simulator.speed:.2f} m/s", target_id
        )
        # Kept as JPEG and encoded afterwards, or the encoder would take a core from the stack that it is filming.
        self._pictures.append(cv2.imencode(".jpg", picture)[1])

    def write_video(self, out: Path) -> None:
        out.mkdir(parents=True, exist_ok=True)
        video = Video(out / "video.webm", self._simulator.config.rate)
        for data in self._pictures:
            video.write(np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR)))
        video.close()

    def verdict(self) -> Verdict:
        median, p95 = np.percentile(self._latencies or [np.nan], (50, 95))
        return Verdict(
            self._simulator.time,
            self._travelled,
            float(np.sqrt(np.mean(np.square(self._gap_errors or [np.nan])))),
            sum(before != after for before, after in pairwise(self._ids)),
            self._on_target / max(self._frames, 1),
            self._clearance,
            (median, p95),
        )
