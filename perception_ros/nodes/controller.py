"""The follower, in a process of its own so that it can stop the robot when the tracker hangs."""

import time
from typing import Any

from std_srvs.srv import Trigger

from perception_ros.control.follower import Follower, State
from perception_ros.core.types import SECOND, Command, Health, Tracks
from perception_ros.geometry.pose_table import TIME_JUMP_NS
from perception_ros.messages.store import geometry, header, pose, twist
from perception_ros.nodes.base import BaseNode, Output

PERIOD = 0.05  # seconds
TWIST, TWIST_STAMPED = "geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped"
PLAYERS = ("player", "rosbag2_player")


class ControllerNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("controller", ("frames", "controller", "robot"))
        self._follower = Follower(self.settings.controller, self.settings.robot, self.frames)
        self._topic = self.resolve_topic_name(self.settings.robot.cmd_vel)
        self._drives_base = self._topic != f"{self.get_namespace().rstrip('/')}/cmd_vel"
        self._commands: Output | None = None
        self._kind = self._reason = ""
        self._clock_reading, self._clock_moved = 0, time.monotonic()
        self._target = Output(self, "target/pose", "geometry_msgs/msg/PoseStamped")
        self.listen_to_tf()
        self.listen_to_channel("obstacles", self._follower.add_scan)
        self.listen_to_channel("tracks_3d", self._on_tracks)
        self.create_service(Trigger, "follow/start", self._start)
        self.create_service(Trigger, "follow/stop", self._stop)
        self.every(PERIOD, self._step)
        self.on_report()
        self.get_logger().info(
            f"to follow: ros2 service call {self.resolve_service_name('follow/start')} std_srvs/srv/Trigger"
        )

    def on_report(self) -> None:
        if self._commands is None and (kind := self._command_type()):
            self._kind, self._commands = kind, Output(self, self._topic, kind)
        if self._follower.target_id is not None and (refusal := self._refusal()):
            self._follower.stop(refusal)

    def on_exit(self) -> None:
        if self._follower.target_id is not None:
            self._send(Command())
            time.sleep(PERIOD)  # lets it leave before the publisher is destroyed

    def health(self) -> Health:
        follower = self._follower
        problem = follower.reason if follower.state in (State.WAITING, State.BLOCKED) else ""
        return Health("status", problem, {"ready": "true", "state": follower.state.value, "reason": follower.reason})

    def _command_type(self) -> str | None:
        """None until the base has shown which it takes: a topic cannot change its type."""
        heard = {info.topic_type for info in self.get_subscriptions_info_by_topic(self._topic)}
        automatic = TWIST_STAMPED if TWIST_STAMPED in heard else TWIST if heard or not self._drives_base else None
        return {"twist": TWIST, "twist_stamped": TWIST_STAMPED, "auto": automatic}[self.settings.robot.command_type]

    def _refusal(self) -> str:
        if self._commands is None:
            return f"nothing subscribes to {self._topic}: start the base, or set robot.command_type"
        playing = [name for name in self.get_node_names() if name in PLAYERS and self._drives_base]
        return f"a recording is being played by '{playing[0]}', and must not drive {self._topic}" if playing else ""

    def _start(self, _: Any, response: Any) -> Any:
        refusal = self._refusal()
        response.success = not refusal and self._follower.start(self._running_time())
        response.message = refusal or self._follower.reason
        return response

    def _stop(self, _: Any, response: Any) -> Any:
        self._follower.stop()
        self._follower.forget_unseen_obstacles()
        self._step()
        response.success, response.message = True, self._follower.reason
        return response

    def _on_tracks(self, tracks: Tracks) -> None:
        self._follower.add_tracks(tracks)
        self._step()
        if target := self._follower.target:
            self._target.send(
                geometry.PoseStamped(
                    header(target.stamp, target.frame_id), pose(target.cuboid[:3].tolist(), target.cuboid[6])
                )
            )

    def _running_time(self) -> int:
        """ROS time, carried on by real time if /clock stalls, so that stale data still stops the robot."""
        now = self.now
        if now < self._clock_reading - TIME_JUMP_NS:
            self._follower.reset()
        if now != self._clock_reading:
            self._clock_reading, self._clock_moved = now, time.monotonic()
        return now + round(max(time.monotonic() - self._clock_moved - 2 * PERIOD, 0) * SECOND)

    def _step(self) -> None:
        if command := self._follower.update(self._running_time()):
            self._send(command)
        if self._follower.reason != self._reason:
            self._reason = self._follower.reason
            self.get_logger().info(f"{self._follower.state.value}: {self._reason}")

    def _send(self, command: Command) -> None:
        assert self._commands
        message = twist((command.speed, 0, 0), command.turn_rate)
        stamped = geometry.TwistStamped(header(self.now, self.settings.frames.base_frame), message)
        self._commands.send(stamped if self._kind == TWIST_STAMPED else message)
