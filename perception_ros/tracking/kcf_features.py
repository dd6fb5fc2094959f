"""HOG and colour features of an image patch, for KCF."""

import math

import numpy as np

from perception_ros.geometry.arrays import Array, compiled

CELL = 4  # pixels
CELLS = 24  # along each side of a patch
PATCH = CELL * CELLS + 2  # with a border for the gradients
DIRECTIONS = 12  # of a signed gradient; opposite ones are also summed into six unsigned
CHANNELS = DIRECTIONS + DIRECTIONS // 2 + 3
TRUNCATION = 0.25
COLOUR_GAIN = np.array([0.5, 1.2, 1.2], np.float32) / 255

_hann = np.hanning(CELLS + 2)[1:-1]
WINDOW = np.outer(_hann, _hann).astype(np.float32)


@compiled
def features(patches: Array) -> Array:
    """(N, PATCH, PATCH, 3) BGR patches to windowed (N, CHANNELS, CELLS, CELLS) features."""
    result = np.empty((len(patches), CHANNELS, CELLS, CELLS), np.float32)
    grey = np.empty((PATCH, PATCH), np.float32)
    for n in range(len(patches)):
        _colours(patches[n], grey, result[n, -3:])
        _normalise(_histograms(grey), result[n])
    return result


@compiled
def _colours(patch: Array, grey: Array, planes: Array) -> None:
    """Fills the grey patch, and each cell's brightness and two opponent colours."""
    flat, flat_grey = patch.reshape(-1), grey.reshape(-1)
    for i in range(PATCH * PATCH):
        flat_grey[i] = np.float32(np.int32(flat[3 * i]) + 2 * np.int32(flat[3 * i + 1]) + np.int32(flat[3 * i + 2]))
    for row in range(CELLS):
        for column in range(CELLS):
            blue = green = red = 0
            for y in (CELL * row + 1, CELL * row + 3):
                for x in (CELL * column + 2, CELL * column + 4):
                    blue, green, red = blue + patch[y, x, 0], green + patch[y, x, 1], red + patch[y, x, 2]
            planes[0, row, column] = (blue + green + red) / 12
            planes[1, row, column] = (red - green) / 4
            planes[2, row, column] = (red + green - 2 * blue) / 8
    for channel in range(3):
        mean = planes[channel].mean()
        for row in range(CELLS):
            for column in range(CELLS):
                planes[channel, row, column] = (
                    (planes[channel, row, column] - mean) * COLOUR_GAIN[channel] * WINDOW[row, column]
                )


@compiled
def _histograms(grey: Array) -> Array:
    """Gradient strength by direction in each cell, shared between neighbouring directions and cells."""
    width = CELL * CELLS
    cells = np.zeros((CELLS + 2, DIRECTIONS, CELLS), np.float32)
    strength, direction = np.empty(width, np.float32), np.empty(width, np.float32)
    spread = np.zeros(width + CELL, np.float32)
    lines = np.zeros((CELLS + 2, DIRECTIONS, width), np.float32)
    zero, one, turn = np.float32(0), np.float32(1), np.float32(DIRECTIONS)
    for y in range(width):
        for x in range(width):
            dx, dy = grey[y + 1, x + 2] - grey[y + 1, x], grey[y + 2, x + 1] - grey[y, x + 1]
            slope = dx / (abs(dx) + abs(dy) + np.float32(1e-6))  # stands in for the angle
            strength[x] = math.sqrt(dx * dx + dy * dy)
            direction[x] = np.float32(DIRECTIONS / 4) * (one - slope if dy >= 0 else np.float32(3) + slope)
        row, lower = (y + CELL // 2) // CELL, np.float32(((y + CELL // 2) % CELL + 0.5) / CELL)
        for index in range(DIRECTIONS):
            above, below = lines[row, index], lines[row + 1, index]
            for x in range(width):
                apart = abs(direction[x] - np.float32(index))
                apart = apart if apart < turn - apart else turn - apart
                share = (one - apart if apart < one else zero) * strength[x]
                above[x] += share * (one - lower)
                below[x] += share * lower
    for row in range(1, CELLS + 1):
        for index in range(DIRECTIONS):
            for x in range(width):
                spread[x + CELL // 2] = lines[row, index, x]
            for column in range(CELLS):
                total = zero
                for tap in range(CELL):
                    pair = spread[CELL * column + tap] + spread[CELL * column + 2 * CELL - 1 - tap]
                    total += np.float32((tap + 0.5) / CELL) * pair
                cells[row, index, column] = total
    return cells[1:-1]


@compiled
def _normalise(cells: Array, planes: Array) -> None:
    half = DIRECTIONS // 2
    energy = np.zeros((CELLS, CELLS), np.float32)
    for row in range(CELLS):
        for index in range(half):
            for column in range(CELLS):
                energy[row, column] += (cells[row, index, column] + cells[row, index + half, column]) ** 2
    gain, limit = np.empty(CELLS, np.float32), np.float32(TRUNCATION)
    for row in range(CELLS):
        band = energy[max(row - 1, 0)] + np.float32(2) * energy[row] + energy[min(row + 1, CELLS - 1)]
        for column in range(CELLS):
            around = band[max(column - 1, 0)] + 2 * band[column] + band[min(column + 1, CELLS - 1)]
            gain[column] = 1 / math.sqrt(around / 4 + 2e4)
        for index in range(half):
            for column in range(CELLS):
                first, second = (
                    cells[row, index, column] * gain[column],
                    cells[row, index + half, column] * gain[column],
                )
                planes[index, row, column] = min(first, limit) * WINDOW[row, column]
                planes[index + half, row, column] = min(second, limit) * WINDOW[row, column]
                planes[index + DIRECTIONS, row, column] = min(first + second, limit) * WINDOW[row, column]
