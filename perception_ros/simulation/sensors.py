"""A camera, a depth camera and a LiDAR, ray-cast with Open3D."""

import math
from dataclasses import dataclass

import numpy as np
import open3d as o3d

from perception_ros.geometry.arrays import Array, compiled, inlined
from perception_ros.geometry.camera import Camera
from perception_ros.simulation.shapes import SCENERY, Mesh

SKY = np.array([235, 205, 170], np.float32)
SUN = np.array([-0.45, 0.35, 0.82], np.float32)
RANGE_NOISE = 0.012  # metres
DEPTH_NOISE = 0.002  # metres at 1 m; it grows with the square of range
LIDAR_REACH, DEPTH_REACH = 60.0, 8.0


@dataclass(frozen=True)
class Picture:
    image: Array
    depth: Array  # exact, and infinite in the sky
    owners: Array  # the person in each pixel, or SCENERY


def lidar_directions(beams: int, columns: int, lowest: float = -22.0, highest: float = 22.0) -> Array:
    """Unit vectors; the limits of elevation are in degrees."""
    up, around = np.meshgrid(
        np.radians(np.linspace(lowest, highest, beams)), np.linspace(-math.pi, math.pi, columns, endpoint=False)
    )
    return (
        np.stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)], axis=-1)
        .reshape(-1, 3)
        .astype(np.float32)
    )


class Snapshot:
    """The world at one instant."""

    def __init__(self, mesh: Mesh, random: np.random.Generator) -> None:
        self._mesh, self._random = mesh, random
        self._scene = o3d.t.geometry.RaycastingScene(nthreads=1)
        self._scene.add_triangles(o3d.core.Tensor.from_numpy(mesh.vertices), o3d.core.Tensor.from_numpy(mesh.triangles))

    def cast(self, world_from_sensor: Array, directions: Array) -> tuple[Array, Array, Array, Array]:
        """The rays, and each one's distance in lengths of its direction, its triangle and that one's normal."""
        rays = _rays(world_from_sensor.astype(np.float32), directions)
        hits = self._scene.cast_rays(o3d.core.Tensor.from_numpy(rays), nthreads=1)
        # Open3D fails the whole process at exit if one of its buffers is still held, and depths outlive this call.
        return rays, hits["t_hit"].numpy().copy(), hits["primitive_ids"].numpy(), hits["primitive_normals"].numpy()

    def scan(self, world_from_lidar: Array, directions: Array) -> Array:
        ranges = self.cast(world_from_lidar, directions)[1]
        hit = ranges < LIDAR_REACH
        return (
            directions[hit] * (ranges[hit] + RANGE_NOISE * self._random.standard_normal(hit.sum(), np.float32))[:, None]
        )

    def picture(self, world_from_camera: Array, camera: Camera) -> Picture:
        rays, depth, triangles, normals = self.cast(world_from_camera, camera.rays.reshape(-1, 2))
        image, owners = _shade(
            rays, depth, triangles, normals, self._mesh.colours, self._mesh.owners, int(self._random.integers(1 << 20))
        )
        size = camera.height, camera.width
        return Picture(image.reshape(*size, 3), depth.reshape(size), owners.reshape(size))

    def millimetres(self, depth: Array) -> Array:
        """What a depth camera reports: noisy, and 0 beyond its reach."""
        depth = np.where(depth < DEPTH_REACH, depth, np.float32(0))
        return (
            1000 * depth * (1 + DEPTH_NOISE * depth * self._random.standard_normal(depth.shape, np.float32)) + 0.5
        ).astype(np.uint16)


@compiled
def _rays(pose: Array, directions: Array) -> Array:
    """Directions with only x and y have a z of 1."""
    rays = np.empty((len(directions), 6), np.float32)
    for i in range(len(directions)):
        z = directions[i, 2] if directions.shape[1] == 3 else np.float32(1)
        for axis in range(3):
            rays[i, axis] = pose[axis, 3]
            rays[i, 3 + axis] = pose[axis, 0] * directions[i, 0] + pose[axis, 1] * directions[i, 1] + pose[axis, 2] * z
    return rays


@inlined
def _noise(a: int, b: int, c: int) -> float:
    """From -0.5 to 0.5, and the same for the same arguments."""
    mixed = (a * 73856093 ^ b * 19349663 ^ c * 83492791) * 2654435761
    return ((mixed >> 16) & 255) / 255 - 0.5


@compiled
def _shade(
    rays: Array, depth: Array, triangles: Array, normals: Array, colours: Array, owners: Array, seed: int
) -> tuple[Array, Array]:
    image, seen = np.empty((len(rays), 3), np.uint8), np.full(len(rays), SCENERY, np.int16)
    for i in range(len(rays)):
        if not depth[i] < np.inf:
            image[i, 0], image[i, 1], image[i, 2] = SKY[0], SKY[1], SKY[2]
            continue
        triangle, nx, ny, nz = triangles[i], normals[i, 0], normals[i, 1], normals[i, 2]
        facing = -1.0 if nx * rays[i, 3] + ny * rays[i, 4] + nz * rays[i, 5] > 0 else 1.0
        light = 0.72 + 0.33 * facing * (nx * SUN[0] + ny * SUN[1] + nz * SUN[2])
        seen[i] = owners[triangle]
        if seen[i] == SCENERY:  # paving and blockwork
            x, y = rays[i, 0] + depth[i] * rays[i, 3] + 0.013, rays[i, 1] + depth[i] * rays[i, 4] + 0.013
            z = rays[i, 2] + depth[i] * rays[i, 5] + 0.013
            light *= 1 + 0.16 * _noise(math.floor(2 * x), math.floor(2 * y), math.floor(4 * z))
        grain = 3 * _noise(i, seed, i >> 7)
        for channel in range(3):
            image[i, channel] = min(max(colours[triangle, channel] * light + grain, 0), 255)
    return image, seen
