"""Decides which coordinate frames the stages work in."""

import numpy as np
from pydantic import Field

from perception_ros.core.config import Config
from perception_ros.core.types import Stamped
from perception_ros.geometry.arrays import Array
from perception_ros.geometry.pose_table import PoseTable
from perception_ros.geometry.poses import BODY_FROM_OPTICAL, inverse

LEVEL_SUFFIX = "_level"


class FramesConfig(Config):
    fixed_frame: str = Field("odom", description="Tracks live here if TF has it, so that parked things have no speed.")
    base_frame: str = Field("base_link", description="The robot's body: x forward, z up, at or above the floor.")


class MissingTransform(Exception):
    def __init__(self, target: str, source: str) -> None:
        super().__init__(f"TF has no transform from '{source}' to '{target}' at the message's stamp")


class Frames:
    """A pose table, plus what to do on rigs that have no odometry, no base or no TF at all."""

    def __init__(self, config: FramesConfig | None = None) -> None:
        self.config = config or FramesConfig()
        self.poses = PoseTable()
        self.invented: list[tuple[str, str, Array]] = []  # links that a node has yet to publish

    def note_optical(self, frame: str) -> None:
        """A camera at the root of its tree is taken to be level. It can still be given a parent later."""
        if self.poses.ancestry(frame) == [frame] and self.world_of(frame) == frame:
            self.invented.append((frame, frame + LEVEL_SUFFIX, inverse(BODY_FROM_OPTICAL)))
            self.poses.set_static(*self.invented[-1])

    def world_of(self, sensor: str) -> str:
        """The steadiest z-up frame that the sensor is connected to."""
        root = self.poses.ancestry(sensor)[-1]
        return (
            self._first_connected(sensor, self.config.fixed_frame, self.config.base_frame, root + LEVEL_SUFFIX) or root
        )

    def lookup(self, target: str, source: str, stamp: int) -> Array:
        pose = self.poses.lookup(target, source, stamp)
        if pose is None:
            raise MissingTransform(target, source)
        return pose

    def between(self, target: Stamped, source: Stamped) -> Array:
        """`target_from_source` for two measurements, allowing for how the robot moved from one stamp to the other."""
        world = self.world_of(source.frame_id)
        return self.lookup(target.frame_id, world, target.stamp) @ self.lookup(world, source.frame_id, source.stamp)

    def levelling(self, sensor: str, stamp: int) -> tuple[Array, float]:
        """The rotation that makes the sensor's z point up, and its height above the base (NaN with no base)."""
        base = self._first_connected(sensor, self.config.base_frame)
        pose = self.lookup(base or self.world_of(sensor), sensor, stamp)
        rotation = np.eye(4)
        rotation[:3, :3] = pose[:3, :3]
        return rotation, float(pose[2, 3]) if base else np.nan

    def _first_connected(self, sensor: str, *frames: str) -> str | None:
        return next((frame for frame in frames if self.poses.connected(frame, sensor)), None)
