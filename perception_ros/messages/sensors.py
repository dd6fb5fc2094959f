"""Sensor messages to the pipeline's inputs."""

from collections.abc import Iterator, Mapping
from typing import Any

from perception_ros.core.errors import InputError
from perception_ros.core.frames import Frames
from perception_ros.core.types import DepthFrame, Frame, Stamped, View
from perception_ros.geometry.arrays import Array
from perception_ros.geometry.camera import Camera
from perception_ros.messages import clouds, images
from perception_ros.messages.store import frame_of, stamp_of
from perception_ros.messages.transforms import add_transforms

TF_ROLES = {"tf": "/tf", "tf_static": "/tf_static"}
# The roles whose messages each input channel is made from. A view needs the image for its size.
ROLES_OF = {
    "view": ("camera_info", "image"),
    "image": ("image",),
    "depth": ("depth_info", "depth"),
    "points": ("points",),
}


class SensorReader:
    def __init__(self, frames: Frames, topics: Mapping[str, str]) -> None:
        self._frames, self.topics = frames, topics
        self._colour: Camera | None = None
        self._depth: Camera | None = None
        self._has_images = False

    def read(self, role: str, message: Any) -> Iterator[tuple[str, Stamped]]:
        """Yields channels and their values."""
        if role in TF_ROLES:
            add_transforms(self._frames.poses, message, static=role == "tf_static")
            return
        stamp, frame_id = stamp_of(message), frame_of(message)
        if role == "points":
            yield "points", clouds.decode_cloud(message)
        elif role == "depth_info":
            self._depth = images.decode_camera(message, self._is_rectified("depth"))
        elif role == "camera_info":
            self._colour = images.decode_camera(message, self._is_rectified("image"))
            if not self._has_images:
                yield "view", View(stamp, frame_id, self._colour)
        elif role == "image":
            image, self._has_images = images.decode_colour(message), True
            if self._colour:
                yield "view", View(stamp, frame_id, _sized_for(self._colour, image))
            yield "image", Frame(stamp, frame_id, image)
        else:
            depth = images.decode_depth(message)
            if self._depth is None:
                raise InputError(f"no calibration has come on {self.topics.get('depth_info')}")
            self._frames.note_optical(frame_id)
            yield "depth", DepthFrame(stamp, frame_id, depth, _sized_for(self._depth, depth))

    def _is_rectified(self, role: str) -> bool:
        return "rect" in self.topics.get(role, "").replace("unrect", "")


def _sized_for(camera: Camera, image: Array) -> Camera:
    height, width = image.shape[:2]
    return camera if (camera.width, camera.height) == (width, height) else camera.resized(width, height)
