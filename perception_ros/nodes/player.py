"""Plays a recording's sensors, odometry and TF with /clock. A recorded command is never published."""

import sys
import threading
import time
import traceback
from pathlib import Path

from pydantic import Field

from perception_ros.core.config import Config
from perception_ros.core.errors import InputError
from perception_ros.core.types import SECOND
from perception_ros.messages.channels import IN_IMAGE
from perception_ros.messages.sensors import TF_ROLES
from perception_ros.nodes.source import SourceNode
from perception_ros.recordings.opening import open_recordings, sensor_topics
from perception_ros.recordings.recording import Recording
from perception_ros.rig.topics import ODOMETRY
from perception_ros.settings import Settings

CLOCK_PERIOD = 0.025  # seconds
LONGEST_STALL = 0.1  # seconds behind after which the player slips, rather than sending a burst
STILL_FRAMES = 15  # a KITTI object frame is held for this many scans
FIRST_DETECTION = 20.0  # seconds at most
SETTLE = 1.0  # seconds for subscriptions to connect, and for the last results to come


class PlayerConfig(Config):
    bag: str = Field("", description="The recording.")
    rate: float = Field(1.0, gt=0, le=100, description="Times real time.")
    loop: bool = Field(False, description="Start again at the end.")
    wait_for: str = Field("", description="Nodes that must be ready first, with commas between.")


class PlayerSettings(Settings):
    player: PlayerConfig = PlayerConfig()


class PlayerNode(SourceNode):
    def __init__(self) -> None:
        super().__init__("player", ("topics", "player"), PlayerSettings)
        self._config: PlayerConfig = self.settings.player
        self._recordings = open_recordings(Path(self._config.bag), STILL_FRAMES)
        first = self._recordings[0]
        self._sensors = sensor_topics(first, self.settings.topics)
        odometry = [topic for topic, kind in first.topics.items() if kind == ODOMETRY]
        self._topics = {*self._sensors.values(), *TF_ROLES.values(), *odometry}
        for topic in self._topics & set(first.topics):
            self.advertise(topic, first.topics[topic])
        self.wait_for(self._config.wait_for)
        # The detector compiles for the first image's size. The recording holds there, or its start would go unseen.
        self._detector_warm = threading.Event()
        self.listen("detections_2d", IN_IMAGE, lambda _: self._detector_warm.set())
        if "detector" not in self._config.wait_for.split(","):
            self._detector_warm.set()
        threading.Thread(target=self._run, daemon=True).start()

    def _run(self) -> None:
        try:
            self._await_stack()
            self.get_logger().info(f"playing {self._config.bag}")
            while self.exit_code is None:
                for recording in self._recordings:
                    self._play(recording)
                if not self._config.loop:
                    time.sleep(SETTLE)
                    self.get_logger().info("the recording has ended")
                    self.exit_code = 0
        except Exception as error:
            if self.exit_code is None:
                print(error if isinstance(error, InputError) else traceback.format_exc(), file=sys.stderr)
                self.exit_code = 1

    def _await_stack(self) -> None:
        while self.awaited:
            time.sleep(0.1)
        time.sleep(SETTLE / 2)

    def _play(self, recording: Recording) -> None:
        pace, origin, last_tick = SECOND * self._config.rate, time.monotonic(), 0.0
        for message in recording.messages(self._topics):
            offset = (message.time - recording.start) / pace
            origin = max(origin, time.monotonic() - offset - LONGEST_STALL)
            while self.exit_code is None:
                now = time.monotonic()
                if now - last_tick >= CLOCK_PERIOD:
                    self.send_clock(min(recording.start + round((now - origin) * pace), message.time))
                    last_tick = now
                if now >= origin + offset:
                    self.send(message)
                    if message.topic == self._sensors.get("image"):
                        self._detector_warm.wait(FIRST_DETECTION)
                        self._detector_warm.set()
                    break
                time.sleep(min(origin + offset, last_tick + CLOCK_PERIOD) - now)
            else:
                return
