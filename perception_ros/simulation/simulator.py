"""A differential-drive robot in a world. All that leaves it for the stack is sensor messages."""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from perception_ros.core.config import Config
from perception_ros.core.types import SECOND, Command
from perception_ros.geometry.camera import Camera
from perception_ros.geometry.poses import BODY_FROM_OPTICAL, from_yaw
from perception_ros.messages.clouds import encode_points
from perception_ros.messages.images import encode_camera, encode_image
from perception_ros.messages.store import Message
from perception_ros.messages.transforms import encode_odometry, encode_transforms
from perception_ros.recordings.recording import FIRST_STAMP
from perception_ros.simulation.sensors import Picture, Snapshot, lidar_directions
from perception_ros.simulation.shapes import Mesh
from perception_ros.simulation.topics import CAMERA_FRAME, LIDAR_FRAME, ODOMETRY_TOPIC, sensor_topics
from perception_ros.simulation.worlds import World

BASE_FROM_CAMERA = from_yaw(0.1, 0, 0.9, 0) @ BODY_FROM_OPTICAL
BASE_FROM_LIDAR = from_yaw(0, 0, 0.75, 0)
FIELD_OF_VIEW = math.radians(80)
BASE_LAG = 0.12  # seconds
COMMAND_TIMEOUT = 0.5


class SimulatorConfig(Config):
    range_sensor: Literal["lidar", "depth"] = "lidar"
    rate: float = Field(10.0, ge=1, le=60)
    width: int = Field(640, ge=64, le=3840)
    height: int = Field(480, ge=48, le=2160)
    beams: int = Field(32, ge=2, le=128)
    columns: int = Field(900, ge=90, le=4096)
    seed: int = Field(0, ge=0)


class Simulator:
    def __init__(self, world: World, config: SimulatorConfig) -> None:
        self.world, self.config, self.topics = world, config, sensor_topics(config.range_sensor)
        focal_length = config.width / 2 / math.tan(FIELD_OF_VIEW / 2)
        self.camera = Camera(
            config.width, config.height, focal_length, focal_length, (config.width - 1) / 2, (config.height - 1) / 2
        )
        self.step_seconds = 1 / (2 * config.rate)  # odometry comes twice a frame
        self.stamp, self.time = FIRST_STAMP, 0.0  # `time` is the world's, and stands still while it is paused
        self.position, self.yaw, self.speed, self.turn_rate = np.zeros(2), 0.0, 0.0, 0.0
        self.picture: Picture | None = None
        self._scenery, self._random = world.scenery(), np.random.default_rng(config.seed)
        self._directions = lidar_directions(config.beams, config.columns)
        self._command, self._commanded, self._steps = Command(), 0, 0

    def command(self, command: Command) -> None:
        self._command, self._commanded = command, self.stamp

    def rig(self) -> Message:
        links = [("base_link", CAMERA_FRAME, BASE_FROM_CAMERA), ("base_link", LIDAR_FRAME, BASE_FROM_LIDAR)]
        return Message("/tf_static", self.stamp, encode_transforms(self.stamp, links))

    def step(self, paused: bool = False) -> list[Message]:
        """Moves on by `step_seconds`. A paused world stands still, but its clock and sensors run."""
        self._drive()
        self.stamp += round(self.step_seconds * SECOND)
        self.time += 0 if paused else self.step_seconds
        self._steps += 1
        stamp, base = self.stamp, from_yaw(self.position[0], self.position[1], 0, self.yaw)
        values = {
            "/tf": encode_transforms(stamp, [("odom", "base_link", base)]),
            ODOMETRY_TOPIC: encode_odometry(stamp, "odom", "base_link", base, self.speed, self.turn_rate),
        }
        if self._steps % 2:
            people = [person.mesh(self.time, index) for index, person in enumerate(self.world.people)]
            snapshot, topics = Snapshot(Mesh.joined([self._scenery, *people]), self._random), self.topics
            self.picture = snapshot.picture(base @ BASE_FROM_CAMERA, self.camera)
            values[topics["camera_info"]] = encode_camera(stamp, CAMERA_FRAME, self.camera)
            values[topics["image"]] = encode_image(stamp, CAMERA_FRAME, self.picture.image)
            if "points" in topics:
                values[topics["points"]] = encode_points(
                    stamp, LIDAR_FRAME, snapshot.scan(base @ BASE_FROM_LIDAR, self._directions)
                )
            else:
                values[topics["depth_info"]] = values[topics["camera_info"]]
                values[topics["depth"]] = encode_image(stamp, CAMERA_FRAME, snapshot.millimetres(self.picture.depth))
        return [Message(topic, stamp, value) for topic, value in values.items()]

    def _drive(self) -> None:
        command = self._command if self.stamp - self._commanded < COMMAND_TIMEOUT * SECOND else Command()
        response = 1 - math.exp(-self.step_seconds / BASE_LAG)
        self.speed += response * (command.speed - self.speed)
        self.turn_rate += response * (command.turn_rate - self.turn_rate)
        course = self.yaw + self.turn_rate * self.step_seconds / 2
        self.position = self.position + self.speed * self.step_seconds * np.array([math.cos(course), math.sin(course)])
        self.yaw += self.turn_rate * self.step_seconds
