"""The simulated follow in one process."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from perception_ros.control.follower import Follower
from perception_ros.core.errors import InputError
from perception_ros.core.types import SECOND, Scan, Tracks
from perception_ros.evaluation.referee import SETTLING, Referee, Verdict
from perception_ros.offline.session import ROBOT_PACE, Detects, Session
from perception_ros.settings import Settings
from perception_ros.simulation.simulator import Simulator, SimulatorConfig
from perception_ros.simulation.topics import sensor_topics
from perception_ros.simulation.worlds import plaza

PATIENCE = 10.0  # simulated seconds to wait for someone to follow


class ClosedLoop:
    """The simulator, the stack and the follower in lockstep. The world waits until a target has been chosen."""

    def __init__(self, simulator: Simulator, detector: Detects, settings: Settings, filmed: bool = False) -> None:
        self.simulator, self._filmed = simulator, filmed
        self._session = Session(settings, simulator.topics, detector, self._hear, ROBOT_PACE)
        self.follower = Follower(settings.controller, settings.robot, self._session.frames)
        self.referee = Referee(simulator, settings.controller, settings.robot, self._session.frames)
        self.tracks: Tracks | None = None
        self.started = False
        self._session.feed(simulator.rig())

    def step(self) -> None:
        simulator = self.simulator
        messages = simulator.step(paused=not self.started)
        for message in messages:
            if self.started and message is messages[-1]:
                self.referee.after_step(sensed=message.topic in simulator.topics.values())
            self._session.feed(message)
        self.started = self.started or self.follower.start(simulator.stamp)
        if command := self.follower.update(simulator.stamp):
            simulator.command(command)

    def _hear(self, channel: str, value: Any) -> None:
        self.referee.note(value)
        if isinstance(value, Scan):
            self.follower.add_scan(value)
            if self._filmed and self.started and self.tracks:
                self.referee.film(self.tracks, self.follower.target_id)
        elif channel == "tracks_3d":
            self.tracks = value
            self.follower.add_tracks(value)
            self.referee.add_tracks(value, self.follower.target_id)


def run_demo(
    settings: Settings, range_sensor: str, seconds: float, out: Path, progress: Callable[[float], None]
) -> Verdict:
    from perception_ros.detection.detector import Detector

    sensor_topics(range_sensor)
    if seconds <= SETTLING:
        raise InputError(f"the follow must last more than {SETTLING:g} s to be judged")
    out.mkdir(parents=True, exist_ok=True)
    simulator = Simulator(plaza(), SimulatorConfig.model_validate({"range_sensor": range_sensor}))
    loop, began = ClosedLoop(simulator, Detector(settings.detector), settings, filmed=True), simulator.stamp
    while simulator.time < seconds:
        loop.step()
        progress(simulator.time)
        if not loop.started and simulator.stamp - began > PATIENCE * SECOND:
            raise InputError(f"the follow could not start: {loop.follower.reason}")
    loop.referee.write_video(out)
    return loop.referee.verdict()
