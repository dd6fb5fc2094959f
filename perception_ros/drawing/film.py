"""The frames of a video: the camera's view beside a bird's-eye view."""

import math
from typing import Any

import cv2
import numpy as np

from perception_ros.core.frames import Frames
from perception_ros.core.types import Frame, Scan, Tracks, View
from perception_ros.drawing.birds_eye import birds_eye
from perception_ros.drawing.camera_view import WHITE, annotate, tag
from perception_ros.geometry.arrays import Array
from perception_ros.geometry.poses import transform

HEIGHTS = (376, 480)  # least and most, in pixels
REACHES = (4.0, 10.0, 40.0)  # metres


class Film:
    def __init__(self, frames: Frames) -> None:
        self._frames = frames
        self._frame: Frame | None = None
        self._view: View | None = None
        self._scans: dict[str, Scan] = {}
        self._reach = 0.0
        self._size: tuple[int, int] | None = None

    def note(self, value: Any) -> None:
        if isinstance(value, Frame):
            self._frame = value
        elif isinstance(value, View):
            self._view = value
        elif isinstance(value, Scan):
            self._scans[value.frame_id] = value

    def has_footage(self, stamp: int) -> bool:
        return bool(self._scans or (self._frame and self._frame.stamp == stamp))

    def draw(self, tracks: Tracks, caption: str = "", target_id: int | None = None) -> Array:
        panels = []
        if self._frame:
            image = annotate(self._frame.image, tracks, self._view, self._frames, target_id)
            if self._size is None:
                height = min(max(image.shape[0], HEIGHTS[0]), HEIGHTS[1]) // 2 * 2
                self._size = round(image.shape[1] * height / image.shape[0] / 2) * 2, height
            panels.append(
                cv2.resize(
                    image,
                    self._size,
                    interpolation=cv2.INTER_AREA if len(image) > 1.5 * HEIGHTS[1] else cv2.INTER_LINEAR,
                )
            )
        if self._scans or self._view:
            panels.append(self._from_above(tracks, self._size[1] if self._size else HEIGHTS[1]))
        picture: Array = np.hstack(panels)
        if caption:
            tag(picture, caption, 0, len(picture), WHITE)
        return picture

    def _from_above(self, tracks: Tracks, side: int) -> Array:
        points, origin, heading = [np.zeros((0, 3))], np.zeros(2), 0.0
        for scan in self._scans.values():
            if (pose := self._frames.poses.lookup(tracks.frame_id, scan.frame_id, scan.stamp)) is not None:
                points.append(transform(pose, scan.points[scan.heights < 2.2]))
                origin, heading = pose[:2, 3], _heading(pose)
        if (
            self._view
            and (pose := self._frames.poses.lookup(tracks.frame_id, self._view.frame_id, tracks.stamp)) is not None
        ):
            origin, heading = pose[:2, 3], _heading(pose)
        everything = np.concatenate(points)
        if not self._reach and len(everything):
            far = np.percentile(np.hypot(*(everything[:, :2] - origin).T), 95)
            self._reach = REACHES[int(far > 5) + int(far > 22)]
        return birds_eye(side, self._reach or REACHES[-1], origin, heading, everything, tracks)


def _heading(pose: Array) -> float:
    """A LiDAR looks along x with z up; a camera looks along z."""
    axis = 0 if abs(pose[2, 2]) > abs(pose[2, 1]) else 2
    return math.atan2(pose[1, axis], pose[0, axis])
