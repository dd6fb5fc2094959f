"""Kernelised correlation filters (Henriques et al., 2015), for all targets in one batch.

Boxes here are centre x, centre y, width and height. Every target is resampled to the same patch.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.fft import irfft2, rfft2

from perception_ros.geometry.arrays import Array, compiled
from perception_ros.tracking.kcf_colour import colour_responses, histograms
from perception_ros.tracking.kcf_features import CELL, CELLS, CHANNELS, PATCH, features

PADDING = 1.5  # context round the target, in geometric means of its width and height
PEAK_SIGMA = 1.0  # cells
KERNEL_SIGMA = 0.2
REGULARISATION = 1e-3
LEARNING_RATE = 0.03
COLOUR_WEIGHT = 0.8
SCALE_STEP = 1.05
SCALE_PENALTY = 0.99
HIDDEN_BELOW = 0.4  # of the target's usual peak sharpness

_offsets = np.fft.fftfreq(CELLS, 1 / CELLS)
_WANTED = rfft2(np.exp(-(_offsets[:, None] ** 2 + _offsets**2) / (2 * PEAK_SIGMA**2)).astype(np.float32))


@dataclass
class _Template:
    spectrum: Array  # of the features
    weights: Array  # spectrum of the dual coefficients
    colours: Array
    sharpness: float = 0.0


class KCF:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._templates: dict[int, _Template] = {}

    def __contains__(self, key: int) -> bool:
        return key in self._templates

    def keep(self, keys: Iterable[int]) -> None:
        self._templates = {key: self._templates[key] for key in keys if key in self._templates}

    def learn(self, image: Array, keys: Sequence[int], boxes: Array, rate: float = 1.0) -> None:
        """Starts these targets at their boxes, or blends the boxes into their templates."""
        if len(keys):
            patches = _patches(image, boxes)
            self._blend(
                keys, rfft2(features(patches)), histograms(patches, _shares(boxes), np.zeros((len(keys), 2))), rate
            )

    def update(
        self, image: Array, keys: Sequence[int], boxes: Array, search_scale: Array, may_learn: Array | None = None
    ) -> tuple[Array, Array]:
        """Each target's box near the expected one, and whether it was seen. A hidden target learns nothing."""
        count = len(keys)
        if not count:
            return boxes, np.zeros(0, bool)
        searched = np.flatnonzero(search_scale)
        target = np.concatenate([np.arange(count), searched, searched])
        trials = boxes[target]
        trials[count:, 2:] *= np.repeat([SCALE_STEP, 1 / SCALE_STEP], len(searched))[:, None]
        templates = [self._templates[key] for key in keys]
        patches = _patches(image, trials)
        spectra = rfft2(features(patches))
        kernels = _gaussian_kernel(spectra, np.stack([template.spectrum for template in templates]), target)
        weights = np.stack([template.weights for template in templates])
        responses = irfft2(kernels * weights[target], (CELLS, CELLS))
        _, peaks, sharpness = _peaks(responses)

        peaks[count:] *= SCALE_PENALTY
        order = np.lexsort((-peaks, target))
        best = order[np.searchsorted(target[order], np.arange(count))]
        found, patches, spectra, sharpness = trials[best], patches[best], spectra[best], sharpness[best]
        coloured = colour_responses(patches, _shares(found), np.stack([template.colours for template in templates]))
        shifts = _peaks(responses[best] + np.float32(COLOUR_WEIGHT) * coloured)[0]
        found[:, :2] += shifts / CELLS * _windows(found)
        usual = np.array([template.sharpness for template in templates])
        seen = sharpness > np.maximum(HIDDEN_BELOW * usual, 6)
        for template, now, visible in zip(templates, sharpness, seen, strict=True):
            template.sharpness += (0.1 if visible else 0.02) * (now - template.sharpness)

        learners = np.flatnonzero(seen if may_learn is None else seen & may_learn)
        if len(learners):
            colours = histograms(patches[learners], _shares(found[learners]), shifts[learners])
            self._blend(
                [keys[row] for row in learners.tolist()],
                _recentred(spectra[learners], shifts[learners]),
                colours,
                LEARNING_RATE,
            )
        return found, seen

    def _blend(self, keys: Sequence[int], spectra: Array, colours: Array, rate: float) -> None:
        weights = _WANTED / (_gaussian_kernel(spectra, spectra, np.arange(len(keys))).real + np.float32(REGULARISATION))
        for key, spectrum, weight, colour in zip(keys, spectra, weights, colours, strict=True):
            if template := self._templates.get(key):
                template.spectrum += rate * (spectrum - template.spectrum)
                template.weights += rate * (weight - template.weights)
                template.colours += rate * (colour - template.colours)
            else:
                self._templates[key] = _Template(spectrum.copy(), weight.copy(), colour.copy())


def _windows(boxes: Array) -> Array:
    return boxes[:, 2:] + PADDING * np.sqrt(boxes[:, 2:3] * boxes[:, 3:])


def _shares(boxes: Array) -> Array:
    return boxes[:, 2:] / _windows(boxes)


def _patches(image: Array, boxes: Array) -> Array:
    pyramid = [image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)]
    steps = _windows(boxes) / (CELL * CELLS)
    levels = np.log2(np.maximum(steps.min(axis=1) / 1.25, 1)).astype(
        int
    )  # coarser copies keep large targets from aliasing
    while len(pyramid) <= levels.max():
        pyramid.append(cv2.pyrDown(pyramid[-1]))
    warps = np.zeros((len(boxes), 2, 3))
    warps[:, 0, 0], warps[:, 1, 1] = steps.T
    warps[:, :, 2] = boxes[:, :2] - steps * (PATCH - 1) / 2
    patches = np.empty((len(boxes), PATCH, PATCH, 3), np.uint8)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for patch, warp, level in zip(patches, warps, levels, strict=True):
        cv2.warpAffine(pyramid[level], warp / 2**level, (PATCH, PATCH), patch, flags, cv2.BORDER_REPLICATE)
    return patches


def _gaussian_kernel(spectra: Array, templates: Array, target: Array) -> Array:
    """The spectrum of the kernel between each template and every cyclic shift of its patch."""
    products, energies = _correlate(spectra, templates, target)
    distances = np.maximum(energies[:, None, None] - 2 * irfft2(products, (CELLS, CELLS)), 0)
    kernels: Array = rfft2(np.exp(distances * np.float32(-1 / (KERNEL_SIGMA**2 * CELLS * CELLS * CHANNELS))))
    return kernels


@compiled
def _correlate(spectra: Array, templates: Array, target: Array) -> tuple[Array, Array]:
    count, columns = len(spectra), spectra.shape[3]
    products = np.zeros((count, CELLS * columns), np.complex64)
    energies = np.empty(count, np.float32)
    for n in range(count):
        power = np.zeros(CELLS * columns, np.float32)
        for channel in range(CHANNELS):
            first, second = spectra[n, channel].reshape(-1), templates[target[n], channel].reshape(-1)
            for i in range(len(first)):
                a, b = first[i], second[i]
                products[n, i] += a * b.conjugate()
                power[i] += a.real * a.real + a.imag * a.imag + b.real * b.real + b.imag * b.imag
        # Parseval, for half a spectrum: all but its first and last columns stand for two.
        energies[n] = (2 * power.sum() - power[::columns].sum() - power[columns - 1 :: columns].sum()) / CELLS**2
    return products.reshape(count, CELLS, columns), energies


@compiled
def _peaks(responses: Array) -> tuple[Array, Array, Array]:
    """Each peak's x and y shift to a fraction of a cell, its height, and its height over the response's mean power."""
    count = len(responses)
    shifts, peaks, sharpness = np.empty((count, 2)), np.empty(count), np.empty(count)
    for n in range(count):
        response = responses[n]
        row, column = divmod(np.argmax(response), CELLS)
        top = response[row, column]
        peaks[n] = top
        for axis, index, before, after in (
            (0, column, response[row, column - 1], response[row, (column + 1) % CELLS]),
            (1, row, response[row - 1, column], response[(row + 1) % CELLS, column]),
        ):
            fraction = (after - before) / (2 * (2 * top - before - after) + 1e-9)
            shifts[n, axis] = (index + CELLS // 2) % CELLS - CELLS // 2 + fraction
            peaks[n] += (after - before) * fraction / 4
        floor = response.min()
        sharpness[n] = (peaks[n] - floor) ** 2 / (np.mean((response - floor) ** 2) + 1e-9)
    return shifts, peaks, sharpness


def _recentred(spectra: Array, shifts: Array) -> Array:
    """Moves features by a phase ramp, which saves extracting them again at the new position."""
    across, down = np.fft.rfftfreq(CELLS), np.fft.fftfreq(CELLS)[:, None]
    ramps = np.exp(2j * np.pi * (shifts[:, :1, None] * across + shifts[:, 1:, None] * down))
    return spectra * ramps.astype(np.complex64)[:, None]
