"""The stack in the built-in simulator, in a closed loop."""

from typing import Any

from perception_ros.launching.stack import Stack, describe
from perception_ros.simulation.topics import sensor_topics

ARGUMENTS = {
    "follow": ("true", "Start the controller."),
    "sensor": ("lidar", "The range sensor beside the camera: lidar or depth."),
    "duration": ("0", "Start the follow, judge it for this many simulated seconds, and end. 0 runs until Ctrl-C."),
    "out": ("demo", "The folder for the video of a judged follow."),
}


def build(stack: Stack) -> list[Any]:
    stack.add_user_settings()
    stack.play_from(sensor_topics(stack.arguments["sensor"]))
    simulator = {
        "use_sim_time": False,
        "simulator.range_sensor": stack.arguments["sensor"],
        "simulator.duration": stack.number("duration"),
        "simulator.out": stack.arguments["out"],
        "simulator.wait_for": ",".join(stack.node_names()),
    }
    return [*stack.actions("robot", "odom"), stack.node("simulator", simulator, ends_launch=True)]


def generate_launch_description() -> Any:
    return describe(ARGUMENTS, build)
