"""The arguments and nodes that every launch file has."""

import os
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_share_directory
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.logging import get_logger
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from perception_ros.core.errors import InputError
from perception_ros.launching import dds
from perception_ros.rig.topics import NONE
from perception_ros.settings import Settings, read_parameters

PACKAGE = "perception_ros"
SHARE = Path(get_package_share_directory(PACKAGE))

# Each has a default and a description.
COMMON_ARGUMENTS = {
    "follow": ("false", "Start the controller. The robot still moves only after follow/start."),
    "rviz": ("false", "Open RViz."),
    "composed": ("true", "Run the range stages, fusion and the tracker in one process."),
    "namespace": ("perception", "Where the nodes and their topics go."),
    "params_file": ("", "A parameter file like config/perception.yaml."),
    "model": ("", "A transformers detection model: its hub name, or a folder."),
    "motion": ("", "The tracker's motion model: lstm, the default, or kalman."),
    "motion_weights": ("", "Weights from `perception-ros train motion`."),
}
TOPIC_ARGUMENTS = {
    "image": ("", "The colour image's topic, or none. Found by itself if there is only one."),
    "camera_info": ("", "Its calibration's topic, if that is not beside it."),
    "depth": ("", "The depth image's topic, or none."),
    "depth_info": ("", "Its calibration's topic, if that is not beside it."),
    "points": ("", "The LiDAR's topic, or none."),
}
_PARAMETER_OF = {"model": "detector.model", "motion": "tracker.motion", "motion_weights": "tracker.motion_weights"} | {
    name: f"topics.{name}" for name in TOPIC_ARGUMENTS
}


class Stack:
    """Collects parameters from presets, the user's file and the arguments, in rising order of precedence."""

    def __init__(self, context: Any, arguments: dict[str, str]) -> None:
        self._context, self.arguments = context, arguments
        self.parameters: dict[str, Any] = {}

    def flag(self, name: str) -> bool:
        value = self.arguments[name].lower()
        if value not in ("true", "false", "1", "0"):
            raise InputError(f"{name}:= takes true or false, not '{self.arguments[name]}'")
        return value in ("true", "1")

    def number(self, name: str) -> float:
        try:
            return float(self.arguments[name])
        except ValueError as error:
            raise InputError(f"{name}:= takes a number, not '{self.arguments[name]}'") from error

    def add_preset(self, folder: str, name: str) -> None:
        """One of config/FOLDER, or the path of a file like them."""
        known = {path.stem: path for path in (SHARE / "config" / folder).glob("*.yaml")}
        if name not in known and not name.endswith((".yaml", ".yml")):
            raise InputError(
                f"there is no '{name}' among the {folder}: {', '.join(sorted(known))}; a .yaml file also works"
            )
        self.parameters |= read_parameters(known.get(name) or Path(name).expanduser())

    def add_user_settings(self) -> Settings:
        if self.arguments["params_file"]:
            self.parameters |= read_parameters(Path(self.arguments["params_file"]).expanduser())
        self.parameters |= {
            key: self.arguments[name] for name, key in _PARAMETER_OF.items() if self.arguments.get(name)
        }
        settings: Settings = Settings.from_parameters(self.parameters)
        return settings

    def play_from(self, topics: Mapping[str, str]) -> None:
        """For a recording or the simulator: exactly these sensors, their clock, and no way out to a real base."""
        self.parameters |= {f"topics.{role}": topics.get(role, NONE) for role in TOPIC_ARGUMENTS}
        self.parameters |= {"use_sim_time": True, "robot.cmd_vel": "cmd_vel"}
        dds.stay_on_this_machine(self._context.environment)

    def node_names(self) -> list[str]:
        def has(role: str) -> bool:
            return self.parameters.get(f"topics.{role}") != NONE

        separate = ["lidar"] * has("points") + ["depth"] * has("depth") + ["fusion", "tracker"]
        return (
            (["perception"] if self.flag("composed") else separate)
            + ["detector"] * has("image")
            + ["controller"] * self.flag("follow")
        )

    def node(self, name: str, parameters: Mapping[str, Any] | None = None, ends_launch: bool = False) -> Any:
        def on_exit(event: Any, context: Any) -> list[Any]:
            if context.is_shutdown:
                return []
            if event.returncode:
                raise InputError(f"the {name} node failed, for the reason above")  # launch then exits with 1
            return [Shutdown(reason=f"the {name} has finished")] if ends_launch else []

        # Typed, or launch would read a path such as 2024 as a number.
        given = {
            key: ParameterValue(value, value_type=type(value))
            for key, value in {**self.parameters, **(parameters or {})}.items()
        }
        namespace = self.arguments["namespace"]
        return Node(
            package=PACKAGE,
            executable=f"{name}_node",
            namespace=namespace,
            parameters=[given] if given else [],
            output="screen",
            on_exit=on_exit,
        )

    def actions(self, layout: str, frame: str) -> list[Any]:
        dds.use_large_messages(self._context.environment, SHARE / "config" / "dds")
        actions = [self.node(name) for name in self.node_names()]
        if self.flag("rviz"):
            if not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
                raise InputError("rviz:=true needs a display, and neither DISPLAY nor WAYLAND_DISPLAY is set")
            clock = {"use_sim_time": bool(self.parameters.get("use_sim_time"))}
            file = ["-d", str(SHARE / "rviz" / f"{layout}.rviz"), "-f", frame]
            actions.append(
                Node(
                    package="rviz2",
                    executable="rviz2",
                    namespace=self.arguments["namespace"],
                    arguments=file,
                    parameters=[clock],
                )
            )
        return actions


def describe(own_arguments: Mapping[str, tuple[str, str]], build: Callable[[Stack], list[Any]]) -> Any:
    arguments = {**COMMON_ARGUMENTS, **own_arguments}

    def start(context: Any) -> list[Any]:
        # Only a warning, since a launch file that includes this one has arguments of its own.
        for name in context.launch_configurations.keys() - arguments.keys():
            for meant in get_close_matches(name, arguments, 1, cutoff=0.75):
                get_logger().warning(f"{name}:= is not an argument here, and is ignored; did you mean {meant}:=?")
        return build(Stack(context, {name: context.launch_configurations[name] for name in arguments}))

    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in arguments.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])
