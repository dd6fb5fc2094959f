"""rosbag2 folders and files, and ROS 1 bags. They are streamed, and never written to."""

import contextlib
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from rosbags import rosbag1, rosbag2

from perception_ros.core.errors import InputError
from perception_ros.messages.store import STORE, Message, from_bytes
from perception_ros.recordings.recording import Recording, read_bytes
from perception_ros.rig.topics import TRANSFORMS

BAG_SUFFIXES = (".bag", ".db3", ".mcap")


class Bag(Recording):
    def __init__(self, path: Path) -> None:
        self.name, self.stamps, self.topics, self._parts = path.resolve().stem, [], {}, _parts(path)
        times = []
        for part in self._parts:
            with _opened(part) as reader:
                self.topics |= {_topic(link): _kind(link) for link in reader.connections if link.msgcount}
                times += [reader.start_time, reader.end_time] if reader.message_count else []
        if not times:
            raise InputError(f"{path} holds no messages")
        self.start, self.end = min(times), max(times)

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        for part in self._parts:
            with _opened(part) as reader:
                links = [link for link in reader.connections if _topic(link) in topics]
                for link, time, data in reader.messages(links) if links else ():
                    cdr = STORE.ros1_to_cdr(data, _kind(link)) if part.suffix == ".bag" else data
                    yield Message(_topic(link), time, from_bytes(cdr, _kind(link)))


def _parts(path: Path) -> list[Path]:
    """A folder's files one by one, since metadata is often missing or wrong. Only it can tell of compression."""
    metadata = path / "metadata.yaml"
    if path.is_file() or (metadata.exists() and re.search(rb"compression_format: *[\"']?\w", read_bytes(metadata))):
        return [path]
    files = [file for file in path.iterdir() if file.suffix in BAG_SUFFIXES]
    if not files:
        raise InputError(f"{path} has a metadata.yaml but no .db3 or .mcap file")
    series = {re.sub(r"_\d+$", "", file.stem) for file in files}
    if len(series) > 1 and not metadata.exists():
        raise InputError(f"{path} holds several bags; name one of them")
    return sorted(files, key=lambda file: (len(file.name), file.name))


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with (rosbag1.Reader if path.suffix == ".bag" else rosbag2.Reader)(path) as reader:
            yield reader
    except Exception as error:  # SQLite, MCAP and each decompressor raise their own kinds
        raise InputError(
            f"cannot read the bag {path}: {' '.join(str(error).split()) or type(error).__name__}"
        ) from error


def _topic(link: Any) -> str:
    return "/" + str(link.topic).lstrip("/")


def _kind(link: Any) -> str:
    package, name = link.msgtype.split("/")[0], link.msgtype.split("/")[-1]
    return TRANSFORMS if name == "tfMessage" else f"{package}/msg/{name}"
