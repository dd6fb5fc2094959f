"""The stack on live sensors, or on `ros2 bag play`."""

from typing import Any

from perception_ros.core.errors import InputError
from perception_ros.launching.stack import TOPIC_ARGUMENTS, Stack, describe
from perception_ros.rig.topics import AUTO, NONE, SENSOR_ROLES

ARGUMENTS = {
    "sensor": ("", "Presets from config/sensors, with commas between, such as realsense,velodyne."),
    **TOPIC_ARGUMENTS,
    "robot": ("", "A profile from config/robots, or your own .yaml. Without one, no command reaches a base."),
    "cmd_vel": ("", "The base's command topic, in place of the profile's. Needs robot:=."),
    "use_sim_time": ("false", "Follow /clock, as from `ros2 bag play --clock`."),
}


def build(stack: Stack) -> list[Any]:
    arguments = stack.arguments
    if arguments["sensor"]:
        stack.parameters |= {f"topics.{role}": NONE for role in SENSOR_ROLES.values()}
        for name in arguments["sensor"].split(","):
            stack.add_preset("sensors", name.strip())
        if stack.parameters["topics.image"] == NONE:
            stack.parameters["topics.image"] = AUTO  # a LiDAR's preset says nothing of the camera
    if arguments["robot"]:
        stack.add_preset("robots", arguments["robot"])
    settings = stack.add_user_settings()
    if not arguments["robot"] and (arguments["cmd_vel"] or settings.robot.cmd_vel != "cmd_vel"):
        raise InputError("a command topic needs robot:= as well, which gives the footprint, speeds and braking")
    if arguments["cmd_vel"]:
        stack.parameters["robot.cmd_vel"] = "/" + arguments["cmd_vel"].lstrip("/")
    if stack.flag("use_sim_time"):
        stack.parameters["use_sim_time"] = True
    return stack.actions("robot", settings.frames.fixed_frame)


def generate_launch_description() -> Any:
    return describe(ARGUMENTS, build)
