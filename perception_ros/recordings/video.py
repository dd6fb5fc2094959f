"""WebM video, which every browser plays."""

import contextlib
import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import cv2

from perception_ros.core.errors import InputError
from perception_ros.geometry.arrays import Array

QUEUED_PICTURES = 16


class Video:
    """Encodes on a thread of its own. The first picture sets the size."""

    def __init__(self, path: Path, rate: float) -> None:
        self._path, self._rate = path, rate
        self._writer: cv2.VideoWriter | None = None
        self._thread = ThreadPoolExecutor(1)
        self._queued: deque[Future[object]] = deque()

    def write(self, picture: Array) -> None:
        if self._writer is None:
            self._size = picture.shape[1], picture.shape[0]
            # VP8, since OpenCV cannot set VP9's speed and its default takes four times as long.
            with _no_native_stderr():
                self._writer = cv2.VideoWriter(str(self._path), cv2.VideoWriter.fourcc(*"VP80"), self._rate, self._size)
            if not self._writer.isOpened():
                raise InputError(f"cannot write {self._path}: check the folder, and that OpenCV was built with FFmpeg")
        self._queued.append(self._thread.submit(self._writer.write, cv2.resize(picture, self._size)))
        if len(self._queued) > QUEUED_PICTURES:
            self._queued.popleft().result()

    def close(self) -> None:
        self._thread.shutdown()
        if self._writer:
            self._writer.release()


@contextlib.contextmanager
def _no_native_stderr() -> Iterator[None]:
    """OpenCV prints "tag is not supported" for every WebM file, and then writes it correctly."""
    saved = os.dup(2)
    with open(os.devnull, "w") as null:
        os.dup2(null.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
