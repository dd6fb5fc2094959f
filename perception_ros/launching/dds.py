"""The environment that the nodes' DDS starts in."""

from collections.abc import MutableMapping
from pathlib import Path

PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS")


def stay_on_this_machine(environment: MutableMapping[str, str]) -> None:
    for name in ("ROS_DISCOVERY_SERVER", "ROS_STATIC_PEERS", "ROS_SUPER_CLIENT", *PROFILE_VARIABLES):
        environment.pop(name, None)  # a profile, too, can name other hosts
    if environment.get("ROS_DISTRO") == "humble":
        environment["ROS_LOCALHOST_ONLY"] = "1"
    else:
        environment.pop("ROS_LOCALHOST_ONLY", None)
        environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"


def use_large_messages(environment: MutableMapping[str, str], profiles: Path) -> None:
    """Fast DDS's default shared memory is smaller than one image. The user's own profile wins."""
    if not any(name in environment for name in PROFILE_VARIABLES):
        local = (
            environment.get("ROS_LOCALHOST_ONLY") == "1"
            or environment.get("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST"
        )
        environment[PROFILE_VARIABLES[0]] = str(profiles / ("localhost.xml" if local else "network.xml"))
