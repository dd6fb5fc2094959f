"""A LiDAR scan as the colour camera saw it at its own stamp."""

import cv2
import numpy as np

from perception_ros.core.frames import Frames
from perception_ros.core.types import Cloud, DepthFrame, Frame, View
from perception_ros.geometry.arrays import Array

HIDDEN_BEHIND = 1.0  # metres behind a neighbouring pixel's point at which the camera cannot see a point


def depth_in_camera(cloud: Cloud, view: View, frames: Frames) -> DepthFrame:
    depth = view.camera.depth_image(cloud.points, frames.between(view, cloud))
    return DepthFrame(cloud.stamp, view.frame_id, depth, view.camera)


def coloured(cloud: Cloud, frame: Frame, view: View, frames: Frames) -> Cloud:
    """The points that the camera sees, each with the colour of its pixel."""
    camera_from_cloud = frames.between(view, cloud)
    camera = view.camera.resized(frame.image.shape[1], frame.image.shape[0])
    u, v, depth = camera.project(cloud.points, camera_from_cloud).T
    inside = np.flatnonzero((u > -0.5) & (u < camera.width - 0.5) & (v > -0.5) & (v < camera.height - 0.5))
    columns, rows = (u[inside] + 0.5).astype(int), (v[inside] + 0.5).astype(int)
    nearest = _nearest_around(camera.depth_image(cloud.points[inside], camera_from_cloud))
    seen = depth[inside] < nearest[rows, columns] + HIDDEN_BEHIND + 0.1 * depth[inside]
    return Cloud(cloud.stamp, cloud.frame_id, cloud.points[inside[seen]], frame.image[rows[seen], columns[seen]])


def _nearest_around(depth: Array) -> Array:
    return cv2.erode(cv2.patchNaNs(depth, 1e9), np.ones((3, 5), np.uint8))
