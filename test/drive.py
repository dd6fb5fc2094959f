"""Scores tracks on KITTI drive 0005 against its tracklets."""

from collections import Counter
from xml.etree import ElementTree

import numpy as np

from perception_ros.geometry.poses import transform
from perception_ros.recordings.opening import open_recordings
from perception_ros.recordings.tables import frame_number

DRIVE = "kitti/raw/2011_09_26/2011_09_26_drive_0005_sync"


def score_drive(drive, reports):
    """The share of frames in which the van and the cyclist have their usual id, and parked cars' median speed."""
    (recording,) = open_recordings(drive)
    by_frame = {frame_number(recording, tracks.stamp): tracks.take(tracks.located) for tracks in reports}
    figures, parked_speeds = {}, []
    for number, item in enumerate(ElementTree.parse(drive / "tracklet_labels.xml").find("tracklets").findall("item")):
        first, ids, speeds, places = int(item.findtext("first_frame")), [], [], []
        for frame, pose in enumerate(item.find("poses").findall("item"), first):
            world_from_lidar = recording.world_from_rect(frame) @ recording.calibration.rect_from_lidar
            places.append(transform(world_from_lidar, np.array([float(pose.findtext(axis)) for axis in ("tx", "ty", "tz")])))
            tracks = by_frame.get(frame)
            if tracks is not None and len(tracks):
                distances = np.hypot(*(tracks.cuboids[:, :2] - places[-1][:2]).T)
                if distances.min() < 2:
                    ids.append(tracks.ids[distances.argmin()])
                    speeds.append(np.hypot(*tracks.velocities[distances.argmin(), :2]))
        kind = item.findtext("objectType")
        if number == 0 or kind == "Cyclist":
            figures[kind.lower()] = max(Counter(ids).values(), default=0) / len(places)
        elif kind in ("Car", "Van") and np.linalg.norm(places[-1] - places[0]) < 2:
            parked_speeds += speeds
    return figures | {"parked_speed": float(np.median(parked_speeds)), "parked_samples": len(parked_speeds)}
