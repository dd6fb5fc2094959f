"""Runs one stage of the pipeline, or all but the detector in one process."""

from functools import partial
from typing import Any

from perception_ros.core.types import Health, Stamped
from perception_ros.messages.channels import TOPICS
from perception_ros.messages.sensors import ROLES_OF, SensorReader
from perception_ros.messages.transforms import encode_transforms
from perception_ros.nodes.base import LATCHED, BaseNode, Output
from perception_ros.nodes.sensors import Sensors
from perception_ros.pipeline import COMPOSED, Pipeline
from perception_ros.rig.topics import TRANSFORMS
from perception_ros.tracking.ids import lasting_ids
from perception_ros.warm_up import warm_up

# Seconds for which an image waits, so that a scan taken with it goes first: the command depends on the scan.
IMAGE_HOLD = 0.012


class StageNode(BaseNode):
    def __init__(self, name: str) -> None:
        self._stages = COMPOSED if name == "perception" else (name,)
        super().__init__(name, ("topics", "frames", *self._stages))
        self.get_logger().info("loading; the very first start also compiles, which takes about a minute")
        warm_up(self._stages, self.settings)
        self.pipeline = Pipeline(self._stages, self.settings, self.frames, self._publish, self._wanted, lasting_ids())
        self._outputs = {
            channel: [(Output(self, topic.name, topic.kind), topic.encode) for topic in TOPICS[channel]]
            for channel in self.pipeline.outputs
        }
        self.listen_to_tf()
        for channel in self.pipeline.inputs - set(ROLES_OF):
            self.listen_to_channel(channel, partial(self.pipeline.feed, channel))
        roles = {role for channel in self.pipeline.inputs for role in ROLES_OF.get(channel, ())}
        self._held: Stamped | None = None
        self._hold = self.every(IMAGE_HOLD, self._feed_held_image)
        self.sensors = Sensors(self, roles, self.on_sensor)
        self.reader = SensorReader(self.frames, self.sensors.topics)
        self.on_report()

    def on_sensor(self, role: str, message: Any) -> None:
        for channel, value in self.reader.read(role, message):
            if self.frames.invented:
                Output(self, "/tf_static", TRANSFORMS, LATCHED).send(encode_transforms(self.now, self.frames.invented))
                self.frames.invented.clear()
            if channel == "image":
                self._feed_held_image()
                self._held = value
                self._hold.reset()
            else:
                self.pipeline.feed(channel, value)
        if role in ("points", "depth"):
            self._feed_held_image()

    def _feed_held_image(self) -> None:
        frame, self._held = self._held, None
        self._hold.cancel()
        if frame:
            self.pipeline.feed("image", frame)

    def on_report(self) -> None:
        self.sensors.search()
        self.pipeline.ranged = not {"points", "depth"}.isdisjoint(self.sensors.topics)

    def health(self) -> Health:
        values = {"ready": "true"}
        if "tracker" in self._stages and (world := self.pipeline["tracker"].world):
            fixed = self.settings.frames.fixed_frame
            values["tracks' frame"] = (
                world if world == fixed else f"{world}; TF has no {fixed}, so speeds are relative to the robot"
            )
        return Health("status", self.sensors.problem, values)

    def _wanted(self, channel: str) -> bool:
        return any(output.wanted for output, _ in self._outputs[channel])

    def _publish(self, channel: str, value: Any) -> None:
        for output, encode in self._outputs[channel]:
            if output.wanted:
                output.send(encode(value))
