"""Tracks as RViz markers: a box, a caption and a forecast each."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from perception_ros.core import style
from perception_ros.core.types import Tracks
from perception_ros.geometry import boxes
from perception_ros.messages.store import duration_of, geometry, header, pose, sensor, std, visualization

Marker = visualization.Marker
_EMPTY = np.zeros(0, np.uint8)
_UNUSED = {
    "lifetime": duration_of(1.0),
    "frame_locked": False,
    "colors": [],
    "texture_resource": "",
    "texture": sensor.CompressedImage(header(0, ""), "", _EMPTY),
    "uv_coordinates": [],
    "mesh_resource": "",
    "mesh_file": visualization.MeshFile("", _EMPTY),
    "mesh_use_embedded_materials": False,
}


def encode_markers(tracks: Tracks) -> Any:
    tracks = tracks.take(tracks.located)
    shared = {**_UNUSED, "header": header(tracks.stamp, tracks.frame_id)}

    def marker(
        name: str,
        row: int,
        kind: int,
        size: float,
        points: Sequence[Any] = (),
        at: Sequence[float] = (0, 0, 0),
        text: str = "",
    ) -> Any:
        colour = style.colour(tracks, row) if name else (1, 1, 1)
        return Marker(
            **shared,
            ns=name,
            id=row,
            type=kind,
            action=Marker.ADD if name else Marker.DELETEALL,
            pose=pose(at),
            scale=geometry.Vector3(0, 0, size) if text else geometry.Vector3(size, 0, 0),
            color=std.ColorRGBA(*colour, 1.0),
            points=[geometry.Point(*point) for point in points],
            text=text,
        )

    markers = [marker("", 0, Marker.LINE_LIST, 1.0)]
    for row, edges in enumerate(boxes.corners(tracks.cuboids)[:, boxes.EDGES.ravel()].tolist()):
        x, y, z, _, _, height, _ = tracks.cuboids[row].tolist()
        markers.append(marker("boxes", row, Marker.LINE_LIST, 0.04, edges))
        above = (x, y, z + height / 2 + 0.3)
        markers.append(
            marker("captions", row, Marker.TEXT_VIEW_FACING, 0.35, at=above, text=style.caption(tracks, row))
        )
        if style.speed(tracks, row) > style.MOVING:
            path = [(*place, z - height / 2 + 0.05) for place in [(x, y), *tracks.forecasts[row].tolist()]]
            markers.append(marker("forecasts", row, Marker.LINE_STRIP, 0.06, path))
    return visualization.MarkerArray(markers)
