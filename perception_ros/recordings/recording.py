"""What every kind of recording offers: ROS messages in the order that they were recorded."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from perception_ros.core.errors import InputError
from perception_ros.geometry.arrays import Array
from perception_ros.messages.store import Message

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")
# Data sets with no time of their own start here, since a stamp of zero means "unset" in ROS.
FIRST_STAMP = 1_000_000_000_000_000_000


class Recording:
    name: str
    topics: dict[str, str]  # the type of each
    start: int
    end: int
    stamps: list[int]  # of each numbered frame of a data set; empty for a bag

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        raise NotImplementedError


@dataclass(frozen=True)
class _Entry:
    time: int
    topic: str
    load: Callable[[], Any]


class Folder(Recording):
    """A data set, listed when it is opened and read a file at a time."""

    def __init__(self, name: str, stamps: list[int]) -> None:
        self.name, self.stamps, self.topics = name, stamps, {}
        self.start = self.end = stamps[0]
        self._entries: list[_Entry] = []

    def add(self, topic: str, kind: str, time: int, load: Callable[[], Any]) -> None:
        self.topics[topic] = kind
        self.start, self.end = min(self.start, time), max(self.end, time)
        self._entries.append(_Entry(time, topic, load))

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        for entry in sorted(self._entries, key=lambda entry: (entry.topic != "/tf_static", entry.time)):
            if entry.topic in topics:
                yield Message(entry.topic, self.start if entry.topic == "/tf_static" else entry.time, entry.load())


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def read_lines(path: Path) -> list[str]:
    """The lines that are neither blank nor comments."""
    lines = read_bytes(path).decode("utf-8-sig", "replace").splitlines()
    return [line.strip() for line in lines if line.strip() and not line.lstrip().startswith("#")]


def read_numbers(path: Path, columns: int) -> Array:
    """The first columns of a table with semicolons, commas or blanks between its numbers."""
    rows = []
    for line in read_lines(path):
        separator = next((mark for mark in ";\t," if mark in line), None)
        cells = [cell.strip(' "').replace(",", ".") for cell in line.split(separator)]
        try:
            if any(cells):
                rows.append([float(cells[column]) for column in range(columns)])
        except (ValueError, IndexError) as error:
            raise InputError(f"{path}: expected {columns} numbers in the line '{line[:60]}'") from error
    return np.array(rows).reshape(-1, columns)


def read_image(path: Path, flags: int = cv2.IMREAD_COLOR) -> Array:
    data = np.frombuffer(read_bytes(path), np.uint8)
    image = cv2.imdecode(data, flags) if len(data) else None
    if image is None:
        raise InputError(f"{path} is not a readable image")
    return image


def numbered_files(folder: Path, *suffixes: str) -> dict[int, Path]:
    """Files by the frame number in their name; empty if there is no such folder."""
    return {
        int(path.stem): path
        for path in sorted(folder.glob("*"))
        if path.stem.isdigit() and path.suffix.lower() in suffixes
    }
