"""TF and odometry."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from perception_ros.geometry.arrays import Array
from perception_ros.geometry.pose_table import PoseTable
from perception_ros.geometry.poses import from_quaternion
from perception_ros.messages.store import frame_of, geometry, header, nav, stamp_of, tf2, twist, xyz


def add_transforms(poses: PoseTable, message: Any, static: bool) -> None:
    for link in message.transforms:
        rotation, child = link.transform.rotation, link.child_frame_id.lstrip("/")
        values = (*xyz(link.transform.translation), *xyz(rotation), rotation.w)
        if not math.isfinite(sum(values)) or not any(values[3:]):
            continue  # as tf2 does; whatever needs this link then says that it is missing
        if static:
            poses.set_static(frame_of(link), child, from_quaternion(values[:3], values[3:]))
        else:
            poses.add(frame_of(link), child, stamp_of(link), values)


def _quaternion(pose: Array) -> Any:
    return geometry.Quaternion(*Rotation.from_matrix(pose[:3, :3]).as_quat())


def encode_transforms(stamp: int, links: Iterable[tuple[str, str, Array]]) -> Any:
    """Each link is a parent, a child and `parent_from_child`."""
    return tf2.TFMessage(
        [
            geometry.TransformStamped(
                header(stamp, parent), child, geometry.Transform(geometry.Vector3(*pose[:3, 3]), _quaternion(pose))
            )
            for parent, child, pose in links
        ]
    )


def encode_odometry(stamp: int, parent: str, child: str, pose: Array, speed: float, turn_rate: float) -> Any:
    placed = geometry.PoseWithCovariance(geometry.Pose(geometry.Point(*pose[:3, 3]), _quaternion(pose)), np.zeros(36))
    return nav.Odometry(
        header(stamp, parent),
        child,
        placed,
        geometry.TwistWithCovariance(twist((speed, 0, 0), turn_rate), np.zeros(36)),
    )
