"""TUM RGB-D sequences. The motion-capture poses, where there are any, become `odom`."""

import re
from decimal import Decimal, InvalidOperation
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from perception_ros.core.errors import InputError
from perception_ros.core.types import SECOND
from perception_ros.geometry.camera import Camera
from perception_ros.geometry.poses import from_quaternion
from perception_ros.messages.images import encode_camera, encode_image
from perception_ros.messages.transforms import encode_transforms
from perception_ros.recordings.recording import Folder, read_image, read_lines, read_numbers
from perception_ros.rig.topics import CAMERA_INFO, IMAGE, TRANSFORMS

FRAME = "camera_optical"
COUNTS_A_METRE = 5000
# TUM advises these for all its sensors, with no undistortion, since the depth is already registered.
CAMERA = Camera(640, 480, 525.0, 525.0, 319.5, 239.5)


def open_tum(folder: Path) -> Folder:
    colour, depth = _listing(folder / "rgb.txt"), _listing(folder / "depth.txt")
    if not colour:
        raise InputError(f"{folder / 'rgb.txt'} lists no images")
    recording = Folder(folder.resolve().name, sorted(colour))
    if (folder / "groundtruth.txt").exists():
        for row in read_numbers(folder / "groundtruth.txt", 8):
            stamp, link = round(row[0] * 1e6) * 1000, ("odom", FRAME, from_quaternion(row[1:4], row[4:]))
            if recording.stamps[0] - SECOND // 5 < stamp < recording.stamps[-1] + SECOND // 5:
                recording.add("/tf", TRANSFORMS, stamp, partial(encode_transforms, stamp, [link]))
    for name, files, load in (("rgb", colour, _load_colour), ("depth", depth, _load_depth)):
        for stamp, path in files.items():
            recording.add(
                f"/camera/{name}/camera_info", CAMERA_INFO, stamp, partial(encode_camera, stamp, FRAME, CAMERA)
            )
            recording.add(f"/camera/{name}/image", IMAGE, stamp, partial(load, stamp, path))
    return recording


def _listing(path: Path) -> dict[int, Path]:
    files = {}
    for line in read_lines(path):
        try:
            seconds, name = re.split(r"\s+", line, maxsplit=1)
            files[int(Decimal(seconds) * SECOND)] = path.parent / name.replace("\\", "/")
        except (ValueError, InvalidOperation) as error:
            raise InputError(f"{path}: expected a timestamp and a file in the line '{line[:60]}'") from error
    return files


def _load_colour(stamp: int, path: Path) -> Any:
    return encode_image(stamp, FRAME, read_image(path))


def _load_depth(stamp: int, path: Path) -> Any:
    counts = read_image(path, cv2.IMREAD_UNCHANGED)
    if counts.dtype != np.uint16 or counts.ndim != 2:
        raise InputError(f"{path} is not a 16-bit depth image")
    return encode_image(stamp, FRAME, np.where(counts, counts / np.float32(COUNTS_A_METRE), np.float32(np.nan)))
