"""Moves the image boxes with each frame, by KCF."""

from dataclasses import dataclass

import numpy as np

from perception_ros.geometry import boxes
from perception_ros.geometry.arrays import Array
from perception_ros.geometry.camera import Camera
from perception_ros.tracking import box_motion, table
from perception_ros.tracking.history import History
from perception_ros.tracking.kcf import KCF

SAME_FRAME = 0.002  # seconds
HIDDEN_SHARE = 0.5  # of a box, behind a nearer one
DETECTION_GAIN = 0.85
DETECTION_LEARNING_RATE = 0.8
DETECTED_SHARE = 0.3  # of a vehicle's box that is this frame's detection, the rest being its outline
OUTLINE_SHARE, OUTLINE_AGE = 0.6, 0.5  # at most, and the seconds that it takes
SMALLEST_TARGET = 6  # pixels


@dataclass(frozen=True)
class Sight:
    """The 3D tracks as a camera sees them at one moment."""

    outlines: Array  # (N, 4) clipped to the image; NaN when out of view
    anchors: Array  # (N, 3) u, v and depth of each centre
    visible: Array  # (N,) the share of each outline that is inside the image

    @staticmethod
    def of(tracks: Array, positions: Array, camera: Camera, camera_from_world: Array) -> "Sight":
        cuboids = table.cuboids(tracks, positions)
        whole = boxes.outlines(cuboids, tracks["rounded"], camera, camera_from_world)
        outlines = boxes.clip(whole, camera.width, camera.height)
        visible = np.nan_to_num(boxes.area(outlines) / np.maximum(boxes.area(whole), 1e-9))
        outlines[visible == 0] = np.nan
        return Sight(outlines, camera.project(cuboids[:, :3], camera_from_world), visible)

    @staticmethod
    def blind(count: int) -> "Sight":
        return Sight(np.full((count, 4), np.nan), np.full((count, 3), np.nan), np.zeros(count))


def hidden_shares(found: Array, depths: Array, hiders: Array | bool = True) -> Array:
    """The most of each box that one nearer box covers. Where depths are unknown, the lower foot is nearer."""
    nearer = np.where(np.isfinite(depths + depths[:, None]), depths < depths[:, None], found[:, 3] > found[:, 3:])
    return (boxes.covered(found, found) * (nearer & hiders)).max(axis=1, initial=0)


def followed_boxes(tracks: Array, sight: Sight, time: float) -> Array:
    """KCF keeps a box's shape while a passing vehicle's changes, so the outline gains as the detection ages."""
    found = boxes.from_centre_size(box_motion.predict(tracks, time))
    share = OUTLINE_SHARE * np.minimum((time - tracks["detected"]) / OUTLINE_AGE + 0.3, 1)[:, None]
    scanned = ((sight.visible > 0) & ~tracks["rounded"] & (tracks["scanned"] > time - 0.3))[:, None]
    return np.where(scanned, found + share * (sight.outlines - found), found)


class ImageStep:
    def __init__(self, most_targets: int, seconds: float) -> None:
        self._most_targets, self._kcf = most_targets, KCF()
        self.history: History[Array] = History(seconds)

    def update(self, tracks: Array, image: Array, sight: Sight, time: float) -> None:
        self._carry_with_3d(tracks, sight, time)
        expected = box_motion.predict(tracks, time)
        corners = boxes.from_centre_size(expected)
        on_screen = boxes.area(boxes.clip(corners, image.shape[1], image.shape[0])) > 0.3 * boxes.area(corners)
        hidden = hidden_shares(
            corners, sight.anchors[:, 2], (tracks["id"] > 0) & (tracks["evidence"] > 0) & ~tracks["occluded"]
        )

        self._kcf.keep(tracks["serial"][tracks["boxed"]].tolist())
        ready = np.array([serial in self._kcf for serial in tracks["serial"].tolist()], bool)
        rows = np.flatnonzero(ready & on_screen & (hidden < 0.8) & (expected[:, 2:].min(axis=1) > SMALLEST_TARGET))
        rows = rows[np.argsort(-boxes.area(corners[rows]))[: self._most_targets]]
        ranged = np.isfinite(sight.anchors[rows, 2])
        found, seen = self._kcf.update(
            image, tracks["serial"][rows].tolist(), expected[rows], ~ranged, hidden[rows] < 0.3
        )
        rows, found = rows[seen], found[seen]
        box_motion.correct(tracks, rows, time, boxes.from_centre_size(found))
        tracks["box"][rows], tracks["sighted"][rows] = found, time
        tracks["box_rate"][np.isfinite(sight.anchors[:, 0])] = 0
        self.history.record(time, image, tracks["serial"], box_motion.predict(tracks, time))

    def image_at(self, time: float) -> Array | None:
        moment = self.history.nearest(time, SAME_FRAME)
        return moment.input if moment else None

    def allow_for_camera(self, tracks: Array, found: Array, time: float) -> None:
        """With neither images nor range, only the boxes themselves can show that the camera has moved."""
        free = ~tracks["located"]
        if self.image_at(time) is None and free.any():
            recent = tracks[free & (time - tracks["sighted"] < 0.2)]
            tracks["box"][free, :2] += box_motion.common_shift(
                boxes.from_centre_size(box_motion.predict(recent, time)), found
            )

    def boxes_at(self, tracks: Array, sight: Sight, time: float) -> Array:
        """Left, top, right and bottom. With no image to follow a box in, a located track's is its outline."""
        expected, outlines = box_motion.predict(tracks, time), sight.outlines
        if moment := self.history.nearest(time, SAME_FRAME):
            recalled = moment.recall(tracks["serial"])
            outlined = tracks["located"] & np.isnan(recalled[:, 0])
            expected = np.where(np.isfinite(recalled), recalled, expected)
        else:
            outlined = tracks["located"] & (sight.visible > 0)
            detected = (outlined & (tracks["box_time"] == time) & ~tracks["rounded"])[:, None]
            outlines = np.where(
                detected, outlines + DETECTED_SHARE * (boxes.from_centre_size(expected) - outlines), outlines
            )
        return np.where(outlined[:, None], outlines, boxes.from_centre_size(expected))

    def correct(self, tracks: Array, rows: Array, found: Array, scores: Array, anchors: Array, time: float) -> None:
        """Takes in detected boxes, which may be from an earlier frame than the tracks' own."""
        moment = self.history.nearest(time, SAME_FRAME)
        then = moment.recall(tracks["serial"][rows]) if moment else np.full((len(rows), 4), np.nan)
        followed = np.isfinite(then[:, 0]) & ((tracks["sighted"][rows] >= time) | tracks["located"][rows])
        offsets = DETECTION_GAIN * (boxes.to_centre_size(found[followed]) - then[followed])
        tracks["box"][rows[followed]] += offsets
        self.history.amend(time, tracks["serial"][rows[followed]], offsets)

        filtered = ~followed & tracks["boxed"][rows] & (tracks["box_time"][rows] <= time) & ~tracks["located"][rows]
        box_motion.correct(tracks, rows[filtered], time, found[filtered], scores[filtered])
        fresh = ~followed & ~filtered
        box_motion.start(tracks, rows[fresh], time, found[fresh])
        tracks["anchor"][rows[fresh]] = anchors[fresh]
        tracks["sighted"][rows] = np.maximum(tracks["sighted"][rows], time)
        if moment and self._most_targets:
            largest = np.argsort(-boxes.area(found))[: self._most_targets]
            self._kcf.keep(np.delete(tracks["serial"], rows[~followed]).tolist())
            serials = tracks["serial"][rows[largest]].tolist()
            self._kcf.learn(moment.input, serials, boxes.to_centre_size(found[largest]), DETECTION_LEARNING_RATE)

    @staticmethod
    def _carry_with_3d(tracks: Array, sight: Sight, time: float) -> None:
        """A located track's box moves and scales with its 3D centre, which also allows for the camera's own motion."""
        located = tracks["located"] & (sight.visible > 0)
        tracks["boxed"][tracks["located"] & ~located & (time - tracks["sighted"] > 0.3)] = False
        old, new = tracks["anchor"], sight.anchors
        # Close by, the centre says little about a box that the image's edge cuts off.
        rows = np.flatnonzero(located & tracks["boxed"] & np.isfinite(old[:, 0] + new[:, 0]) & (sight.visible > 0.5))
        zoom = np.clip(old[rows, 2:] / new[rows, 2:], 0.7, 1.4)
        box = tracks["box"][rows]
        tracks["box"][rows] = np.hstack([new[rows, :2] + (box[:, :2] - old[rows, :2]) * zoom, box[:, 2:] * zoom])
        tracks["box_time"][rows] = time
        tracks["anchor"] = new

        current = boxes.from_centre_size(box_motion.predict(tracks, time))
        overlap = np.diag(boxes.iou(current, sight.outlines))
        strayed = np.flatnonzero(located & ((overlap < 0.1) | (time - tracks["sighted"] > 0.3)))
        box_motion.start(tracks, strayed, time, sight.outlines[strayed])
