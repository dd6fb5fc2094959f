"""Picks an object's own points from all that lie in its 2D box, before and behind it too."""

import math

import numpy as np

from perception_ros.geometry.arrays import Array, compiled, inlined

GRID = 8  # the box is scored on this many cells a side
CENTRALITY = np.array([0.3, 0.7, 1.0, 1.0, 1.0, 1.0, 0.7, 0.3])
WEAKEST = 0.02


@compiled
def object_points(
    pixels: Array,
    clusters: Array,
    cluster_sizes: Array,
    free: Array,
    box: Array,
    usual_depth: float,
    cut: bool,
    span: float,
) -> Array:
    """Indices into `pixels` (u, v, depth, sorted by cluster) of the slab of points that best explains the box.

    `usual_depth` is where an object of its class's height would fill the box (NaN if not known), `cut` says that
    the image's edge hides some of that height, and `span` is the object's greatest depth in metres, or 0.
    """
    width, height = box[2] - box[0], box[3] - box[1]
    within, beside, beneath = np.empty(len(pixels), np.int64), np.empty(len(pixels)), np.empty(len(pixels))
    count = beside_count = beneath_count = 0
    for i in range(len(pixels)):
        u, v = (pixels[i, 0] - box[0]) / width, (pixels[i, 1] - box[1]) / height
        if not (-0.4 <= u < 1.4 and 0 <= v < 1.15):
            continue
        if 0.2 < u < 0.8 and v > 0.9:
            beneath[beneath_count], beneath_count = pixels[i, 2], beneath_count + 1
        if v < 1 and 0 <= u < 1 and free[i]:
            within[count], count = i, count + 1
        elif v < 1 and not -0.05 < u < 1.05:
            beside[beside_count], beside_count = pixels[i, 2], beside_count + 1
    inside, beside = within[:count], np.sort(beside[:beside_count])
    foot_depth = np.median(beneath[:beneath_count]) if beneath_count else np.inf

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
            score, first, members = _coverage(pixels, inside[start:end], box, near, near + depth)
            # A wall carries on at the same depth on both sides of the box; an object ends there.
            spill = np.searchsorted(beside, first + depth) - np.searchsorted(beside, first)
            isolation = max(contained[start], (members / (members + spill + 1e-9)) ** 2)
            score *= (0.15 + 0.85 * isolation) * _plausibility(first, usual_depth, cut or foot_depth < 0.8 * first)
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
    return math.exp(-0.5 * (excess / (0.3 if excess > 0 else 0.8 if cut else 0.35)) ** 2)


@compiled
def _coverage(pixels: Array, members: Array, box: Array, near: float, far: float) -> tuple[float, float, int]:
    """How much of the box the points between two depths fill, the depth of the nearest, and their number."""
    filled, first, count = np.zeros((GRID, GRID), np.bool_), np.inf, 0
    for i in members:
        if near <= pixels[i, 2] <= far:
            row = min(int(GRID * (pixels[i, 1] - box[1]) / (box[3] - box[1])), GRID - 1)
            filled[row, min(int(GRID * (pixels[i, 0] - box[0]) / (box[2] - box[0])), GRID - 1)] = True
            first, count = min(first, pixels[i, 2]), count + 1
    total = 0.0
    for column in range(GRID):
        total += CENTRALITY[column] * filled[:, column].sum()
    return total / (GRID * CENTRALITY.sum()), first, count
