"""Lifts 2D detections to 3D with the scan that was taken at the same time."""

import math
from collections import deque
from dataclasses import replace

import numpy as np
from pydantic import Field

from perception_ros.core.classes import class_of
from perception_ros.core.config import Config
from perception_ros.core.frames import Frames
from perception_ros.core.types import SECOND, Detections, Scan, View
from perception_ros.fusion.frustum import object_points
from perception_ros.fusion.lifting import fit_body, fit_vehicle, vertical_span
from perception_ros.fusion.riders import join_riders, passengers
from perception_ros.geometry import boxes, fitting
from perception_ros.geometry.camera import flat
from perception_ros.geometry.poses import transform

TWIN_OVERLAP = 0.55
EDGE = 3  # pixels from the border within which a box counts as cut off


class FusionConfig(Config):
    history: float = Field(3.0, gt=0, le=30, description="Seconds of scans kept for a detector that is late.")
    max_skew: float = Field(
        0.15, gt=0, le=2, description="Seconds between an image and a scan that may still be paired."
    )


class Fusion:
    def __init__(self, config: FusionConfig, frames: Frames) -> None:
        self.config, self._frames = config, frames
        self.view: View | None = None
        self.reset()

    def reset(self) -> None:
        self._scans: deque[Scan] = deque()
        self._waiting: Detections | None = None

    def add_scan(self, scan: Scan) -> list[Detections]:
        self._scans.append(scan)
        while self._scans[0].stamp < scan.stamp - self.config.history * SECOND:
            self._scans.popleft()
        return self._release() if self._waiting is not None and self._has_nearest_scan(self._waiting.stamp) else []

    def update(self, detections: Detections, wait: bool = True) -> list[Detections]:
        """What is ready. Detections that come before their scan are held until it, or the next of them, comes."""
        overtaken = self._release()
        self._waiting = detections
        return overtaken + (self._release() if not wait or self._has_nearest_scan(detections.stamp) else [])

    def _has_nearest_scan(self, stamp: int) -> bool:
        if not self._scans:
            return False
        period = (self._scans[-1].stamp - self._scans[0].stamp) / max(len(self._scans) - 1, 1)
        return self._scans[-1].stamp + max(period / 2, 0.015 * SECOND) >= stamp

    def _release(self) -> list[Detections]:
        detections, self._waiting = self._waiting, None
        if detections is None:
            return []
        detections = join_riders(detections)
        detections = detections.take(~passengers(detections))
        # A van is often a car and a truck too. The second box would find its points taken, and range something else.
        families = np.array([class_of(label).family for label in detections.labels])
        detections = detections.take(boxes.distinct(detections.boxes, detections.scores, families, TWIN_OVERLAP))
        scan = min(self._scans, key=lambda scan: abs(scan.stamp - detections.stamp), default=None)
        if self.view is None or scan is None or abs(scan.stamp - detections.stamp) > self.config.max_skew * SECOND:
            return [detections]
        return [self.lift(detections, scan, self.view)]

    def lift(self, detections: Detections, scan: Scan, view: View) -> Detections:
        world, camera = self._frames.world_of(scan.frame_id), view.camera
        world_from_sensor = self._frames.lookup(world, scan.frame_id, scan.stamp)
        camera_from_world = self._frames.lookup(view.frame_id, world, detections.stamp)
        points, sensor = transform(world_from_sensor, scan.points.astype(float)), world_from_sensor[:2, 3].copy()
        pixels = camera.project(points, camera_from_world)
        seen = np.flatnonzero(np.abs(pixels[:, 0] - camera.width / 2) <= camera.width / 2)
        points, pixels, heights, clusters = points[seen], pixels[seen], scan.heights[seen], scan.clusters[seen]
        cluster_sizes, free = np.bincount(clusters), np.ones(len(seen), bool)

        cuboids = np.full((len(detections), 7), np.nan)
        kinds = [class_of(label) for label in detections.labels]
        # Sure boxes choose first, and of those the nearest, whose foot is lowest in the image. Furniture comes last,
        # since a chair's box holds the person in it.
        order = np.lexsort(
            (-detections.boxes[:, 3], np.array([kind.size is None for kind in kinds]), detections.scores < 0.5)
        )
        for row in order:
            box, kind = detections.boxes[row].copy(), kinds[row]
            size = np.array(kind.size or (np.nan,) * 3)
            usual_depth = camera.fy * size[2] / (box[3] - box[1])
            cut = bool(box[1] < EDGE or box[3] > camera.height - 1 - EDGE)
            span = math.hypot(*kind.size[:2]) * (0.75 if kind.rounded else 1.1) if kind.size else 0.0
            own = object_points(pixels, clusters, cluster_sizes, free, box, usual_depth, cut, span)
            if not len(own):
                continue
            free[own] = False
            bottom, top, ground = vertical_span(points[own], heights[own], pixels[own], box, camera.fy)
            if kind.rounded:
                cuboids[row] = fit_body(points[own], size, bottom, top, sensor)
            else:
                cuboids[row] = fit_vehicle(
                    points[own], size, ground, top, sensor, box, flat(camera_from_world), camera.lens, camera.width
                )

        sigma = np.nan_to_num(0.1 + 0.1 * cuboids[:, 3:5])
        covariances = fitting.covariance(np.nan_to_num(cuboids[:, 6]), sigma[:, 0], sigma[:, 1])
        return replace(detections, frame_id=world, cuboids=cuboids, covariances=covariances)
