"""The detector works on a thread of its own, and always on the newest frame."""

import os
import threading
import traceback
from typing import Any

from perception_ros.core.types import Frame, Health
from perception_ros.detection.detector import Detector
from perception_ros.messages import images, objects
from perception_ros.messages.channels import TOPICS
from perception_ros.messages.store import frame_of, stamp_of
from perception_ros.nodes.base import BaseNode, Output
from perception_ros.nodes.sensors import Sensors


class DetectorNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("detector", ("topics", "detector"))
        config = self.settings.detector
        self.get_logger().info(f"loading {config.model}; its first use also downloads and exports it")
        # One core is left free, or a scan would wait for the scheduler to take one back.
        threads = config.threads or max(len(os.sched_getaffinity(0)) - 1, 1)
        self._detector = Detector(config.model_copy(update={"threads": threads}))
        (topic,) = TOPICS["detections_2d"]
        self._output = Output(self, topic.name, topic.kind)
        self._newest: Frame | None = None
        self._size: tuple[int, int] | None = None
        self._loaded, self._changed = False, threading.Condition()
        self._sensors = Sensors(self, ("image", "camera_info"), self._receive)
        threading.Thread(target=self._work, daemon=True).start()

    def on_report(self) -> None:
        self._sensors.search()

    def health(self) -> Health:
        ready = self._loaded or "camera_info" not in self._sensors.topics
        return Health(
            "status", self._sensors.problem, {"ready": str(ready).lower(), "precision": self._detector.precision}
        )

    def _receive(self, role: str, message: Any) -> None:
        frame = Frame(stamp_of(message), frame_of(message), images.decode_colour(message)) if role == "image" else None
        with self._changed:
            self._newest = frame or self._newest
            self._size = self._size or (
                frame.image.shape[1::-1] if frame else (message.width or 640, message.height or 480)
            )
            self._changed.notify()

    def _work(self) -> None:
        try:
            with self._changed:
                width, height = self._changed.wait_for(lambda: self._size) or (0, 0)
            self._detector.load(width, height)
            self._loaded = True
            while True:
                with self._changed:
                    frame, self._newest = self._changed.wait_for(lambda: self._newest), None
                assert frame is not None
                self._output.send(objects.encode_2d(self._detector.update(frame)))
        except Exception:
            if self.exit_code is None:
                traceback.print_exc()
                self.exit_code = 1
