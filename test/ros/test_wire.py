"""Our messages and transforms against ROS's own."""

import numpy as np
import pytest
import tf2_ros
from rclpy.serialization import deserialize_message, serialize_message
from rclpy.time import Time
from rosidl_runtime_py.utilities import get_message
from scipy.spatial.transform import Rotation

from perception_ros.geometry.pose_table import PoseTable
from perception_ros.geometry.poses import from_quaternion
from perception_ros.messages.channels import TOPICS
from perception_ros.messages.store import from_bytes, to_bytes, xyz
from perception_ros.messages.transforms import add_transforms, encode_transforms
from support import at, walking_tracks


def as_rclpy(message):
    return deserialize_message(bytes(to_bytes(message)), get_message(message.__msgtype__))


@pytest.mark.parametrize(
    "topic",
    [topic for name in ("tracks_2d", "tracks_3d", "markers") for topic in TOPICS[name]],
    ids=lambda topic: topic.name,
)
def test_rclpy_reads_and_rewrites_our_bytes(topic):
    tracks = walking_tracks()
    tracks.boxes[:] = 1, 2, 30, 40
    ours = topic.encode(tracks)
    assert to_bytes(from_bytes(serialize_message(as_rclpy(ours)), topic.kind)) == to_bytes(ours)


def test_a_user_finds_the_fields_where_vision_msgs_has_them():
    found = as_rclpy(TOPICS["tracks_3d"][0].encode(walking_tracks())).detections[0]
    assert (found.id, found.results[0].hypothesis.class_id) == ("1", "person")
    assert (found.bbox.center.position.x, found.bbox.size.z) == pytest.approx((3, 1.7), abs=0.05)


def test_the_pose_table_agrees_with_tf2():
    table, buffer, random = PoseTable(), tf2_ros.Buffer(), np.random.default_rng(0)
    for step in range(5):
        links = [
            (
                parent,
                child,
                from_quaternion(
                    random.normal(size=3), Rotation.from_rotvec(1 + 0.05 * random.normal(size=3)).as_quat()
                ),
            )
            for parent, child in (("odom", "base"), ("base", "lidar"), ("base", "camera"))
        ]
        message = encode_transforms(at(step / 10), links)
        add_transforms(table, message, static=False)
        for link in as_rclpy(message).transforms:
            buffer.set_transform(link, "test")
    for target, source in (("odom", "lidar"), ("camera", "lidar"), ("camera", "odom")):
        theirs = buffer.lookup_transform(target, source, Time(nanoseconds=at(0.23))).transform
        expected = from_quaternion(xyz(theirs.translation), (*xyz(theirs.rotation), theirs.rotation.w))
        assert np.allclose(table.lookup(target, source, at(0.23)), expected, atol=1e-3)
