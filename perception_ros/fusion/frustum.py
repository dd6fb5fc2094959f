"""Picks an object's own points from all that lie in its 2D box, before and behind it too."""

import math

import numpy as np

from perception_ros.geometry.arrays import Array, compiled, inlined

GRID = 8  # the box is scored on this many cells a side
CENTRALITY = np.array([0.3, 0.7, 1.0, 1.0, 1.0, 1.0, 0.7, 0.3])
WEAKEST = 0.012


@compiled
def object_points(
    pixels: Array, clusters: Array, cluster_sizes: Array, free: Array, box: Array, usual_depth: float, cut: bool, span: float
) -> Array:
    """Indices into `pixels` (u, v, depth, sorted by cluster) of the slab of points that best explains the box.

    `usual_depth` is where an object of its class's height would fill the box (NaN if not known), `cut` says that
    the image's edge hides some of that height, and `span` is the object's greatest depth in metres, or 0.
    """
    inside, count = np.empty(len(pixels), np.int64), 0
    for i in range(len(pixels)):
        inside[count] = i
        count += free[i] and box[0] <= pixels[i, 0] < box[2] and box[1] <= pixels[i, 1] < box[3]
    inside = inside[:count]
    depths, contained = pixels[inside, 2], np.zeros(count)
    best_score, best_depth, best_cluster = WEAKEST, np.nan, -1
    start = 0
    while start < count:
        number, end = clusters[inside[start]], start
        while end < count and clusters[inside[end]] == number:
            end += 1
        contained[start:end] = (end - start) / cluster_sizes[number]
        near, farthest = depths[start:end].min(), depths[start:end].max()
        while near <= farthest:
            depth = _slab_depth(span, near)
            score, first = _coverage(pixels, inside[start:end], box, near, near + depth)
            score *= (0.25 + 0.75 * contained[start]) * _plausibility(first, usual_depth, cut)
            if score > 1.05 * best_score or (score > best_score and first < best_depth):
                best_score, best_depth, best_cluster = score, first, number
            near += depth / 3
        start = end
    depth = _slab_depth(span, best_depth)
    # Glass and gaps between beams split one object into several clusters.
    belongs = (clusters[inside] == best_cluster) | (contained > 0.75)
    return inside[belongs & (depths >= best_depth) & (depths <= best_depth + depth)]


@inlined
def _slab_depth(span: float, near: float) -> float:
    return span if span > 0 else 0.3 + 0.1 * near


@inlined
def _plausibility(depth: float, usual_depth: float, cut: bool) -> float:
    """Things are seldom much taller than their class, but often seated, small or partly hidden."""
    if math.isnan(usual_depth):
        return 1.0
    excess = math.log(depth / usual_depth)
    if excess > 0:
        return math.exp(-0.5 * (excess / 0.3) ** 2)
    return 1.0 if cut else math.exp(-0.5 * (excess / 0.42) ** 2)


@compiled
def _coverage(pixels: Array, members: Array, box: Array, near: float, far: float) -> tuple[float, float]:
    """How much of the box the points between two depths fill, and the depth of the nearest of them."""
    filled, first = np.zeros((GRID, GRID), np.bool_), np.inf
    for i in members:
        if near <= pixels[i, 2] <= far:
            row = min(int(GRID * (pixels[i, 1] - box[1]) / (box[3] - box[1])), GRID - 1)
            filled[row, min(int(GRID * (pixels[i, 0] - box[0]) / (box[2] - box[0])), GRID - 1)] = True
            first = min(first, pixels[i, 2])
    total = 0.0
    for column in range(GRID):
        total += CENTRALITY[column] * filled[:, column].sum()
    return total / (GRID * CENTRALITY.sum()), first
