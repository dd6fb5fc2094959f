"""Coloured triangle meshes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull

from perception_ros.geometry.arrays import Array
from perception_ros.geometry.boxes import corners

SCENERY = -1


@dataclass(frozen=True)
class Mesh:
    vertices: Array  # (V, 3)
    triangles: Array  # (T, 3)
    colours: Array  # (T, 3) BGR
    owners: Array  # (T,) the index of a person, or SCENERY

    @staticmethod
    def of(vertices: Array, triangles: Array, colour: Sequence[float] | Array, owner: int = SCENERY) -> "Mesh":
        return Mesh(vertices, triangles, np.broadcast_to(colour, (len(triangles), 3)), np.full(len(triangles), owner))

    @staticmethod
    def joined(meshes: Sequence["Mesh"]) -> "Mesh":
        offsets = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
        return Mesh(
            np.concatenate([mesh.vertices for mesh in meshes]).astype(np.float32),
            np.concatenate([mesh.triangles + offset for mesh, offset in zip(meshes, offsets, strict=False)]).astype(
                np.uint32
            ),
            np.concatenate([mesh.colours for mesh in meshes]).astype(np.float32),
            np.concatenate([mesh.owners for mesh in meshes]),
        )


def _sphere() -> tuple[Array, Array]:
    polar, round_about = np.meshgrid(np.linspace(0.4, np.pi - 0.4, 5), np.linspace(0, 2 * np.pi, 10, endpoint=False))
    rings = np.stack([np.sin(polar) * np.cos(round_about), np.sin(polar) * np.sin(round_about), np.cos(polar)], axis=-1)
    vertices = np.vstack([rings.reshape(-1, 3), (0, 0, 1), (0, 0, -1)])
    triangles = ConvexHull(vertices).simplices
    # Fuller towards the poles than a true ellipsoid, so that limbs meet.
    vertices[:, :2] /= np.maximum(np.hypot(vertices[:, :1], vertices[:, 1:2]), 1e-9) ** 0.4
    return vertices, triangles


SPHERE_VERTICES, SPHERE_TRIANGLES = _sphere()
_BOX_TRIANGLES = ConvexHull(corners(np.array([[0, 0, 0, 1, 1, 1, 0.0]]))[0]).simplices


def box(cuboid: Sequence[float], colour: Sequence[float]) -> Mesh:
    return Mesh.of(corners(np.array([cuboid], float))[0], _BOX_TRIANGLES, colour)


def ellipsoids(centres: Array, radii: Array, pitches: Array, colours: Array, owner: int) -> Mesh:
    """Each is turned about y by its pitch, so that a positive one swings its lower end forward."""
    local = SPHERE_VERTICES * radii[:, None]
    swung = (local[..., 0] + 1j * local[..., 2]) * np.exp(1j * pitches[:, None])
    vertices = np.stack([swung.real, local[..., 1], swung.imag], axis=-1) + centres[:, None]
    triangles = SPHERE_TRIANGLES + len(SPHERE_VERTICES) * np.arange(len(centres))[:, None, None]
    return Mesh.of(
        vertices.reshape(-1, 3), triangles.reshape(-1, 3), np.repeat(colours, len(SPHERE_TRIANGLES), axis=0), owner
    )
