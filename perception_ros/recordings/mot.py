"""MOTChallenge sequences, with or without their images."""

import configparser
from functools import partial
from pathlib import Path
from typing import Any

from perception_ros.core.errors import InputError
from perception_ros.core.types import SECOND
from perception_ros.messages.images import encode_image
from perception_ros.recordings.recording import (
    FIRST_STAMP,
    IMAGE_SUFFIXES,
    Folder,
    numbered_files,
    read_image,
    read_lines,
    read_numbers,
)
from perception_ros.rig.topics import IMAGE

CAMERA_FRAME = "camera_optical"
DAY = 86_400 * SECOND
# MOT15 was first published without seqinfo.ini. Its other sequences run at 25 or 30 frames a second.
MOT15_RATES = {
    "PETS09-S2L1": 7,
    "PETS09-S2L2": 7,
    "ETH-Bahnhof": 14,
    "ETH-Sunnyday": 14,
    "ETH-Pedcross2": 14,
    "KITTI-13": 10,
    "KITTI-17": 10,
}


class Mot(Folder):
    def __init__(self, folder: Path, index: int = 0) -> None:
        self.folder, name = folder, folder.resolve().name
        images = numbered_files(folder / "img1", *IMAGE_SUFFIXES)
        if (info := folder / "seqinfo.ini").exists():
            try:
                parser = configparser.ConfigParser()
                parser.read_string("\n".join(read_lines(info)))
                rate, count = parser.getfloat("Sequence", "frameRate"), parser.getint("Sequence", "seqLength")
            except (configparser.Error, ValueError) as error:
                raise InputError(f"{info} needs a [Sequence] with a frameRate and a seqLength") from error
        else:
            rate, count = (
                MOT15_RATES.get(name, 30),
                max([*images, int(read_numbers(folder / "det/det.txt", 1).max(initial=1))]),
            )
        if rate <= 0 or count <= 0:
            raise InputError(f"{info} must give a frameRate and a seqLength above zero")
        super().__init__(name, [FIRST_STAMP + index * DAY + round(frame * SECOND / rate) for frame in range(count)])
        self.end = self.stamps[-1]
        for number, stamp in enumerate(self.stamps, 1):
            if number in images:
                self.add("/camera/image_raw", IMAGE, stamp, partial(_load, stamp, images[number]))


def _load(stamp: int, path: Path) -> Any:
    return encode_image(stamp, CAMERA_FRAME, read_image(path))
