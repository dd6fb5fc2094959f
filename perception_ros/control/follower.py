"""Follows one track at a distance. It is off until started, and stops whenever it cannot be sure."""

import math
from dataclasses import dataclass
from enum import Enum

import numpy as np

from perception_ros.control.blind_spot import BlindSpot
from perception_ros.control.config import ControllerConfig, RobotConfig
from perception_ros.control.pid import PID
from perception_ros.control.safety import safe_speed
from perception_ros.core.frames import Frames, MissingTransform
from perception_ros.core.types import SECOND, Command, Scan, Stamped, Tracks
from perception_ros.geometry.arrays import Array
from perception_ros.geometry.poses import transform

AHEAD = math.radians(45)
STOP_BURST = 0.5  # seconds of zeros after stopping; silence then leaves the base to a joystick or Nav2
HEADROOM = 0.1  # metres
CREEP = 0.05  # m/s; with no room for more, it is blocked
LONGEST_STEP = 0.2  # seconds


class State(Enum):
    OFF = "off"
    FOLLOWING = "following"
    BLOCKED = "blocked"
    WAITING = "waiting"


class Unsure(Exception):
    """The reason that the robot may not move."""


@dataclass(frozen=True)
class Target(Stamped):
    id: int
    cuboid: Array


def wanted_gap(config: ControllerConfig, target_speed: float) -> float:
    return config.desired_distance + config.headway * max(target_speed, 0)


class Follower:
    def __init__(self, config: ControllerConfig, robot: RobotConfig, frames: Frames) -> None:
        self.config, self.robot, self._frames = config, robot, frames
        self._range = PID(config.range_p, config.range_i, config.range_d)
        self._bearing = PID(config.bearing_p, config.bearing_i, config.bearing_d)
        self.state, self.reason = State.OFF, "not started"
        self.target_id: int | None = None
        self._speed = self._zeros_left = 0.0
        self._last_step = self._last_sure = 0
        self.reset()

    def reset(self) -> None:
        self._tracks: Tracks | None = None
        self._scans: dict[str, Scan] = {}
        self.forget_unseen_obstacles()
        if self.target_id is not None:
            self.stop("time jumped back")

    def add_tracks(self, tracks: Tracks) -> None:
        self._tracks = tracks.take(tracks.located)

    def add_scan(self, scan: Scan) -> None:
        self._scans[scan.frame_id] = scan
        if (pose := self._frames.poses.lookup(self._frames.config.fixed_frame, scan.frame_id, scan.stamp)) is not None:
            self._blind_spots.setdefault(scan.frame_id, BlindSpot()).update(scan, pose, self.robot.height + HEADROOM)

    def forget_unseen_obstacles(self) -> None:
        self._blind_spots: dict[str, BlindSpot] = {}

    def start(self, now: int) -> bool:
        """Picks the nearest of the wanted class ahead. `reason` says how it went."""
        if self.target_id is not None:
            return True
        config = self.config
        try:
            tracks, positions, _ = self._tracks_in_base(now)
        except (Unsure, MissingTransform) as cause:
            self.reason = str(cause)
            return False
        ranges, bearings = np.hypot(*positions.T), np.arctan2(positions[:, 1], positions[:, 0])
        eligible = (tracks.labels == config.target_class) & (np.abs(bearings) < AHEAD) & (ranges < config.pick_range)
        eligible &= now - tracks.measured < config.timeout * SECOND
        if not eligible.any():
            self.reason = f"no {config.target_class} within {config.pick_range:g} m ahead"
            return False
        self.target_id, self._last_sure = int(tracks.ids[np.argmin(np.where(eligible, ranges, np.inf))]), now
        self.state, self.reason = State.FOLLOWING, f"following {config.target_class} {self.target_id}"
        return True

    def stop(self, reason: str = "stopped") -> None:
        if self.state in (State.FOLLOWING, State.BLOCKED):
            self._halt()
        self.state, self.reason, self.target_id = State.OFF, reason, None

    @property
    def target(self) -> Target | None:
        tracks = self._tracks
        if tracks is None or self.target_id is None or self.target_id not in tracks.ids:
            return None
        return Target(tracks.stamp, tracks.frame_id, self.target_id, tracks.cuboids[tracks.ids == self.target_id][0])

    def update(self, now: int) -> Command | None:
        """The command to send now, or None to send nothing."""
        elapsed, self._last_step = min(max((now - self._last_step) / SECOND, 0), LONGEST_STEP), now
        if self.target_id is not None:
            try:
                command = self._drive(now, elapsed)
                self._last_sure = now
                return command
            except (Unsure, MissingTransform) as cause:
                if self.state is not State.WAITING:
                    self._halt()
                self.state, self.reason = State.WAITING, str(cause)
                if now - self._last_sure > self.config.give_up * SECOND:
                    self.stop(f"gave up: {cause}")
        if self._zeros_left <= 0:
            return None
        self._zeros_left -= elapsed
        return Command()

    def _halt(self) -> None:
        self._speed, self._zeros_left = 0.0, STOP_BURST
        self._range.reset()
        self._bearing.reset()

    def _drive(self, now: int, elapsed: float) -> Command:
        robot, obstacles = self.robot, self._obstacles_in_base(now)
        tracks, positions, velocities = self._tracks_in_base(now)
        rows = np.flatnonzero((tracks.ids == self.target_id) & (now - tracks.measured < self.config.timeout * SECOND))
        if not len(rows):
            raise Unsure(f"target {self.target_id} is not in sight")
        position, velocity = positions[rows[0]], velocities[rows[0]]
        if not np.isfinite([*position, *velocity]).all():
            raise Unsure("the target's position is not a number")
        gap, bearing = max(math.hypot(*position), 0.01), math.atan2(position[1], position[0])
        receding = float(position @ velocity) / gap
        if tracks.frame_id != self._frames.config.fixed_frame:
            receding += self._speed * math.cos(bearing)  # with no odometry, velocities are relative to the robot

        turn_rate = self._bearing.update(bearing, 0.0, elapsed, (-robot.max_turn_rate, robot.max_turn_rate))
        safe = safe_speed(obstacles, turn_rate / max(self._speed, 0.3), robot, self.config)
        fastest = min(robot.max_speed * max(math.cos(bearing), 0), self._speed + robot.acceleration * elapsed, safe)
        self._speed = self._range.update(gap, wanted_gap(self.config, receding), elapsed, (0.0, fastest), receding)
        if safe < CREEP:
            self._speed = 0.0
            self.state, self.reason = State.BLOCKED, "an obstacle is ahead"
            return Command()
        self.state, self.reason = State.FOLLOWING, f"following {self.config.target_class} {self.target_id}"
        return Command(self._speed, turn_rate)

    def _tracks_in_base(self, now: int) -> tuple[Tracks, Array, Array]:
        """With their x and y, predicted to now, and their velocities."""
        tracks = self._tracks
        if tracks is None:
            raise Unsure("no tracks have arrived")
        self._check_age(tracks, now, "tracks")
        base_from_world = self._frames.lookup(self._frames.config.base_frame, tracks.frame_id, now)
        positions = tracks.cuboids[:, :3] + tracks.velocities * ((now - tracks.stamp) / SECOND)
        return tracks, transform(base_from_world, positions)[:, :2], tracks.velocities @ base_from_world[:2, :3].T

    def _obstacles_in_base(self, now: int) -> Array:
        if not self._scans:
            raise Unsure("no obstacles have arrived from a range sensor")
        points = []
        for scan in self._scans.values():
            self._check_age(scan, now, f"obstacles from '{scan.frame_id}'")
            world = self._frames.world_of(scan.frame_id)
            base_from_world = self._frames.lookup(self._frames.config.base_frame, world, now)
            base_from_sensor = base_from_world @ self._frames.lookup(world, scan.frame_id, scan.stamp)
            points.append(transform(base_from_sensor, scan.points[scan.heights < self.robot.height + HEADROOM])[:, :2])
            if scan.frame_id in self._blind_spots:
                points.append(transform(base_from_world, self._blind_spots[scan.frame_id].points)[:, :2])
        return np.concatenate(points)

    def _check_age(self, message: Stamped, now: int, what: str) -> None:
        if abs(age := (now - message.stamp) / SECOND) > self.config.timeout:
            raise Unsure(f"the newest {what} are {'stale' if age > 0 else 'stamped in the future'}")
