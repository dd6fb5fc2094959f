"""Colour histograms of a target and its surroundings, which hold on where a change of pose defeats the gradients.

The idea is Staple's (Bertinetto et al., 2016). `shares` is each target's width and height as a share of its patch.
"""

import numpy as np

from perception_ros.geometry.arrays import Array, compiled, inlined
from perception_ros.tracking.kcf_features import CELLS

BINS = 16**3
SAMPLES = 2 * CELLS  # along each side of a patch


@inlined
def _bin(patch: Array, row: int, column: int) -> int:
    y, x = 2 * row + 1, 2 * column + 1
    return int((patch[y, x, 0] >> 4) * 256 + (patch[y, x, 1] >> 4) * 16 + (patch[y, x, 2] >> 4))


@compiled
def histograms(patches: Array, shares: Array, shifts: Array) -> Array:
    """(N, 2, BINS): of the target, `shifts` cells from the patch's centre, and of what is round it."""
    result = np.zeros((len(patches), 2, BINS), np.float32)
    for n in range(len(patches)):
        inner, outer = 0.64 * shares[n, 0] * shares[n, 1] * SAMPLES**2, (1 - shares[n, 0] * shares[n, 1]) * SAMPLES**2
        for row in range(SAMPLES):
            down = abs((row + 0.5) / SAMPLES - 0.5 - shifts[n, 1] / CELLS) / shares[n, 1]
            for column in range(SAMPLES):
                out = max(down, abs((column + 0.5) / SAMPLES - 0.5 - shifts[n, 0] / CELLS) / shares[n, 0])
                if out < 0.4:
                    result[n, 0, _bin(patches[n], row, column)] += 1 / inner
                elif out > 0.5:
                    result[n, 1, _bin(patches[n], row, column)] += 1 / outer
    return result


@compiled
def colour_responses(patches: Array, shares: Array, models: Array) -> Array:
    """How target-coloured the box is at each shift, laid out as KCF's responses are: no shift is at [0, 0]."""
    result = np.empty((len(patches), CELLS, CELLS), np.float32)
    sums = np.zeros((SAMPLES + 1, SAMPLES + 1), np.float32)
    for n in range(len(patches)):
        model = models[n]
        for row in range(SAMPLES):
            running = np.float32(0)
            for column in range(SAMPLES):
                colour = _bin(patches[n], row, column)
                running += model[0, colour] / (model[0, colour] + model[1, colour] + np.float32(1e-3))
                sums[row + 1, column + 1] = sums[row, column + 1] + running
        half_width, half_height = max(round(shares[n, 0] * CELLS), 1), max(round(shares[n, 1] * CELLS), 1)
        for down in range(-CELLS // 2, CELLS // 2):
            top, bottom = max(CELLS + 2 * down - half_height, 0), min(CELLS + 2 * down + half_height, SAMPLES)
            for across in range(-CELLS // 2, CELLS // 2):
                left, right = max(CELLS + 2 * across - half_width, 0), min(CELLS + 2 * across + half_width, SAMPLES)
                inside = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
                result[n, down, across] = inside / (4 * half_width * half_height)
    return result
