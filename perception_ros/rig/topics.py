"""Chooses the sensors' topics from those that a graph or a recording has."""

from collections.abc import Mapping

from pydantic import Field

from perception_ros.core.config import Config
from perception_ros.core.errors import InputError

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
POINT_CLOUD = "sensor_msgs/msg/PointCloud2"
ODOMETRY = "nav_msgs/msg/Odometry"
TRANSFORMS = "tf2_msgs/msg/TFMessage"

AUTO, NONE = "auto", "none"
SENSOR_ROLES = {"camera": "image", "depth": "depth", "lidar": "points"}
INFO_OF = {"image": "camera_info", "depth": "depth_info"}


class TopicsConfig(Config):
    image: str = Field(
        AUTO, description="The colour image, raw or compressed. Each of these is a topic, `auto` or `none`."
    )
    camera_info: str = Field(AUTO, description="Its calibration; `auto` looks beside the image.")
    depth: str = Field(AUTO, description="A depth image.")
    depth_info: str = Field(AUTO, description="Its calibration; `auto` looks beside the depth image.")
    points: str = Field(AUTO, description="A LiDAR's point cloud.")


def choose_topics(config: TopicsConfig, available: Mapping[str, str]) -> dict[str, str]:
    """The topic for each role that has one. `available` maps topics to their types."""
    chosen = {}
    for role in SENSOR_ROLES.values():
        topic = getattr(config, role)
        if topic == AUTO:
            topic = _only_candidate(role, available)
        if topic != NONE:
            chosen[role] = topic
            if role in INFO_OF and (info := getattr(config, INFO_OF[role])) != NONE:
                chosen[INFO_OF[role]] = _info_beside(topic) if info == AUTO else info
    return chosen


def usual_type(role: str, topic: str) -> str:
    if role in INFO_OF:
        return COMPRESSED_IMAGE if topic.endswith("/compressed") else IMAGE
    return POINT_CLOUD if role == "points" else CAMERA_INFO


def _info_beside(topic: str) -> str:
    folder, slash, _ = topic.removesuffix("/compressed").rpartition("/")
    return f"{folder}{slash}camera_info"


def _only_candidate(role: str, available: Mapping[str, str]) -> str:
    def is_depth(topic: str) -> bool:
        return "depth" in topic.lower()

    def fits(topic: str, kind: str) -> bool:
        if role == "points":
            # A depth camera's cloud repeats its depth image.
            return kind == POINT_CLOUD and not (is_depth(topic) and depth_images)
        if role == "depth":
            return topic in depth_images
        infrared = "infra" in topic or "/ir/" in topic
        repeated = kind == COMPRESSED_IMAGE and topic.rpartition("/")[0] in available
        return kind in (IMAGE, COMPRESSED_IMAGE) and not (is_depth(topic) or infrared or repeated)

    depth_images = [topic for topic, kind in available.items() if kind == IMAGE and is_depth(topic)]
    found = sorted(topic for topic, kind in available.items() if fits(topic, kind))
    if len(found) > 1:
        raise InputError(
            f"several topics could be the {role}: {', '.join(found)}; choose with {role}:=TOPIC or --{role}"
        )
    return found[0] if found else NONE
