"""Writing rosbag2, as MCAP."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from mcap.writer import CompressionType, Writer
from rosbags import interfaces, rosbag2

from perception_ros.core.errors import InputError
from perception_ros.messages.store import STORE, Message, to_bytes
from perception_ros.recordings.recording import Recording


class McapFile:
    """One file with its own schemas, which Foxglove and `ros2 bag` open as it is."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("wb")
        self._writer = Writer(self._file, compression=CompressionType.LZ4)
        self._writer.start("ros2")
        self._channels: dict[str, int] = {}

    def write(self, message: Message) -> None:
        if message.topic not in self._channels:
            kind = message.value.__msgtype__
            schema = self._writer.register_schema(
                kind, "ros2msg", STORE.generate_msgdef(kind, ros_version=2)[0].encode()
            )
            metadata = {"offered_qos_profiles": _LATCHED_TEXT if message.topic == "/tf_static" else ""}
            self._channels[message.topic] = self._writer.register_channel(message.topic, "cdr", schema, metadata)
        self._writer.add_message(
            self._channels[message.topic], message.time, bytes(to_bytes(message.value)), message.time
        )

    def close(self) -> None:
        self._writer.finish()  # type: ignore[no-untyped-call]
        self._file.close()


# Without it, a player offers /tf_static as volatile, and no TF listener hears it.
_UNSET = interfaces.QosTime(0, 0)
_LATCHED = interfaces.Qos(
    interfaces.QosHistory.KEEP_LAST,
    1,
    interfaces.QosReliability.RELIABLE,
    interfaces.QosDurability.TRANSIENT_LOCAL,
    _UNSET,
    _UNSET,
    interfaces.QosLiveliness.AUTOMATIC,
    _UNSET,
    False,
)
_LATCHED_TEXT = (
    "- {history: 1, depth: 1, reliability: 1, durability: 1, deadline: {sec: 0, nsec: 0}, lifespan: {sec: 0, nsec: 0}, "
    "liveliness: 1, liveliness_lease_duration: {sec: 0, nsec: 0}, avoid_ros_namespace_conventions: false}"
)


def convert(recordings: Sequence[Recording], folder: Path, progress: Callable[[int], None] = lambda time: None) -> None:
    """Writes data sets as one rosbag2 folder, in the metadata version that Humble can read too."""
    if folder.exists():
        raise InputError(f"{folder} already exists")
    try:
        with rosbag2.Writer(folder, version=8, storage_plugin=rosbag2.StoragePlugin.MCAP) as writer:
            links: dict[str, Any] = {}
            for recording in recordings:
                for topic, kind in recording.topics.items():
                    if topic not in links:
                        offered = [_LATCHED] if topic == "/tf_static" else []
                        links[topic] = writer.add_connection(topic, kind, typestore=STORE, offered_qos_profiles=offered)
                for message in recording.messages(recording.topics):
                    writer.write(links[message.topic], message.time, to_bytes(message.value))
                    progress(message.time)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)  # half a bag would pass for a whole one
        raise
