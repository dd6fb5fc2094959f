from typing import Literal

from pydantic import Field

from perception_ros.core.config import Config


class RobotConfig(Config):
    """The defaults are the simulator's base. A real one is driven only with a profile of its own."""

    cmd_vel: str = Field("cmd_vel", description="The topic that commands go to.")
    command_type: Literal["auto", "twist", "twist_stamped"] = Field(
        "auto", description="`auto` waits for the base, and sends what it subscribes to."
    )
    radius: float = Field(
        0.3, gt=0, le=5, description="Metres. A circle round the base frame that holds the whole robot."
    )
    height: float = Field(1.0, gt=0, le=5, description="Metres. It passes under anything higher.")
    max_speed: float = Field(1.5, gt=0, le=30, description="m/s.")
    max_turn_rate: float = Field(1.5, gt=0, le=10, description="rad/s.")
    acceleration: float = Field(1.0, gt=0, le=20, description="m/s^2.")
    braking: float = Field(2.0, gt=0, le=20, description="m/s^2 that the base achieves on its worst floor.")


class ControllerConfig(Config):
    target_class: str = Field("person", description="`follow/start` takes the nearest of these ahead.")
    desired_distance: float = Field(
        1.5, ge=0.5, le=100, description="Metres from the base frame to a resting target's centre."
    )
    headway: float = Field(0.5, ge=0, le=10, description="Seconds of the target's speed added to that distance.")
    pick_range: float = Field(8.0, gt=0, le=200, description="Metres within which a target is picked.")
    range_p: float = Field(1.2, ge=0, le=20, description="m/s a metre of gap error.")
    range_i: float = Field(0.1, ge=0, le=20, description="Integral gain on the gap.")
    range_d: float = Field(0.1, ge=0, le=20, description="Derivative gain on the gap.")
    bearing_p: float = Field(2.0, ge=0, le=20, description="rad/s a radian of bearing.")
    bearing_i: float = Field(0.0, ge=0, le=20, description="Integral gain on the bearing.")
    bearing_d: float = Field(0.1, ge=0, le=20, description="Derivative gain on the bearing.")
    timeout: float = Field(0.4, gt=0, le=2, description="Seconds of age at which a target or a scan stops the robot.")
    give_up: float = Field(
        8.0, gt=0, le=600, description="Seconds without the target after which a new start is needed."
    )
    stop_margin: float = Field(
        0.25, ge=0, le=10, description="Metres left between the robot and an obstacle when it stops."
    )
    reaction_time: float = Field(
        0.25, ge=0, le=3, description="Seconds from an obstacle appearing to the base braking."
    )
