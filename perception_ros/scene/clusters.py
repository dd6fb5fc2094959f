"""Thins obstacle points to voxels and groups those that touch.

Voxels widen with range, as the gaps between a sensor's beams do. A column of them is one 64-bit word, so
grouping joins upright runs of bits and never searches for neighbouring points.
"""

import math

import numpy as np

from perception_ros.geometry.arrays import Array, compiled, inlined

NEAR_CELL = 0.07  # metres
CELL_GROWTH = 0.008  # metres of cell per metre of range
LAYER = 0.08
TALLEST = 63 * LAYER
REACH = 2  # cells
BEAM_GAP = 0.04  # radians; a 16-beam LiDAR has 0.035
SMALLEST_GAP = 0.3  # metres of height
TABLE_STEPS = 20  # a metre
FARTHEST = 300.0

_ranges = (np.arange(int(FARTHEST * TABLE_STEPS) + 1) + 0.5) / TABLE_STEPS
_CELLS_PER_METRE = (np.log1p(_ranges * CELL_GROWTH / NEAR_CELL) / CELL_GROWTH / _ranges).astype(np.float32)


def cluster(points: Array, heights: Array) -> tuple[Array, Array, Array]:
    """Voxel centroids, their heights and their cluster numbers, sorted by cluster.

    Points are float32, level and centred on the sensor, within FARTHEST; heights run from 0 to TALLEST.
    """
    return _cluster(points, heights, _CELLS_PER_METRE)


@inlined
def _bits_set(word: np.uint64) -> int:
    word = word - ((word >> np.uint64(1)) & np.uint64(0x5555555555555555))
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return int((word * np.uint64(0x0101010101010101)) >> np.uint64(56))


@inlined
def _root(parents: Array, run: int) -> int:
    while parents[run] != run:
        parents[run] = parents[parents[run]]
        run = parents[run]
    return run


@compiled
def _cluster(points: Array, heights: Array, cells_per_metre: Array) -> tuple[Array, Array, Array]:
    grid, side, point_column, cells, words, ranges = _fill_columns(points, heights, cells_per_metre)
    first_voxel, voxel_run, first_run, spans = _split_runs(words, ranges)
    run_cluster, cluster_count = _join_runs(grid, side, cells, first_run, spans)

    starts = np.zeros(cluster_count + 1, np.int32)
    for run in voxel_run:
        starts[run_cluster[run] + 1] += 1
    starts = np.cumsum(starts)
    place, clusters = np.empty(len(voxel_run), np.int32), np.empty(len(voxel_run), np.int32)
    for voxel in range(len(voxel_run)):
        number = run_cluster[voxel_run[voxel]]
        place[voxel], clusters[starts[number]] = starts[number], number
        starts[number] += 1

    sums = np.zeros((len(voxel_run), 5), np.float32)
    for i in range(len(points)):
        column = point_column[i]
        below = words[column] & ((np.uint64(1) << _layer(heights[i])) - np.uint64(1))
        row = place[first_voxel[column] + _bits_set(below)]
        for axis in range(3):
            sums[row, axis] += points[i, axis]
        sums[row, 3] += heights[i]
        sums[row, 4] += 1
    return sums[:, :3] / sums[:, 4:], sums[:, 3] / sums[:, 4], clusters


@inlined
def _layer(height: float) -> np.uint64:
    return np.uint64(min(max(int(height * (1 / LAYER)), 0), 63))


@compiled
def _fill_columns(
    points: Array, heights: Array, cells_per_metre: Array
) -> tuple[Array, int, Array, Array, Array, Array]:
    count, last = len(points), len(cells_per_metre) - 1
    planar = np.empty(count, np.float32)
    farthest = np.float32(0)
    for i in range(count):
        planar[i] = math.sqrt(points[i, 0] ** 2 + points[i, 1] ** 2)
        farthest = max(farthest, planar[i])
    half = int(farthest * cells_per_metre[min(int(farthest * TABLE_STEPS), last)]) + REACH + 3
    side = 2 * half
    grid = np.zeros(side * side, np.int32)  # column number plus one
    point_column, cells = np.empty(count, np.int32), np.empty(count, np.int32)
    words, ranges = np.empty(count, np.uint64), np.empty(count, np.float32)
    columns = 0
    for i in range(count):
        scale = cells_per_metre[min(int(planar[i] * TABLE_STEPS), last)]
        cell = int(points[i, 0] * scale + half) * side + int(points[i, 1] * scale + half)
        if grid[cell] == 0:
            cells[columns], words[columns], ranges[columns] = cell, 0, planar[i]
            columns += 1
            grid[cell] = columns
        point_column[i] = grid[cell] - 1
        words[grid[cell] - 1] |= np.uint64(1) << _layer(heights[i])
    return grid, side, point_column, cells[:columns], words[:columns], ranges[:columns]


@compiled
def _split_runs(words: Array, ranges: Array) -> tuple[Array, Array, Array, Array]:
    """Cuts each column where it has a gap wider than the beams'. A run's span includes that gap above it."""
    first_voxel, first_run = np.zeros(len(words) + 1, np.int32), np.zeros(len(words) + 1, np.int32)
    for column in range(len(words)):
        first_voxel[column + 1] = first_voxel[column] + _bits_set(words[column])
    voxel_run, spans = np.empty(first_voxel[-1], np.int32), np.empty((first_voxel[-1], 2), np.int32)
    runs = 0
    for column in range(len(words)):
        word, gap = words[column], int(max(SMALLEST_GAP, BEAM_GAP * ranges[column]) / LAYER) + 1
        for voxel in range(first_voxel[column], first_voxel[column + 1]):
            layer = _bits_set(~word & (word - np.uint64(1)))
            word &= word - np.uint64(1)
            if runs == first_run[column] or layer > spans[runs - 1, 1]:
                spans[runs, 0] = layer
                runs += 1
            spans[runs - 1, 1], voxel_run[voxel] = layer + gap, runs - 1
        first_run[column + 1] = runs
    return first_voxel, voxel_run, first_run, spans[:runs]


@compiled
def _join_runs(grid: Array, side: int, cells: Array, first_run: Array, spans: Array) -> tuple[Array, int]:
    parents = np.arange(len(spans), dtype=np.int32)
    for column in range(len(cells)):
        for down in range(REACH + 1):
            for across in range(-REACH if down else 1, REACH + 1):
                other = grid[cells[column] + down * side + across] - 1
                if other < 0:
                    continue
                for run in range(first_run[column], first_run[column + 1]):
                    for near in range(first_run[other], first_run[other + 1]):
                        if spans[run, 0] <= spans[near, 1] and spans[near, 0] <= spans[run, 1]:
                            first, second = _root(parents, run), _root(parents, near)
                            parents[max(first, second)] = min(first, second)
    numbers, count = np.empty(len(spans), np.int32), 0
    for run in range(len(spans)):
        if parents[run] == run:
            numbers[run] = count
            count += 1
        else:
            numbers[run] = numbers[parents[run]]
    return numbers, count
