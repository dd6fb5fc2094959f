"""Trains the motion LSTMs on paths seen through heavy-tailed, correlated noise at 5 to 60 Hz."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from perception_ros.core.classes import class_of
from perception_ros.core.types import FORECAST_TIMES
from perception_ros.geometry import fitting
from perception_ros.tracking import motion, table
from perception_ros.tracking.lstm import SHIPPED_WEIGHTS
from perception_ros.tracking.lstm_inputs import INPUTS, STATURE, filter_step
from perception_ros.tracking.lstm_network import MotionNetwork
from perception_ros.training import paths

BATCH, CHUNK = 256, 24  # tracks, and measurements between gradient steps
RATES = (5, 10, 10, 10, 10, 15, 20, 30, 60)
LOSS_WEIGHTS = torch.tensor([2.0, 1.0, 1.5, 1.0, 0.5, 0.3])  # position, velocity, then each forecast point
POINTS = [0, *range(2, 2 + len(FORECAST_TIMES))]  # all but velocity


@dataclass(frozen=True)
class Batch:
    """Each is (measurements, tracks, ...)."""

    inputs: torch.Tensor
    wanted: torch.Tensor  # the corrections that would make the Kalman filter exact
    variances: torch.Tensor  # the filter's own, now and ahead
    measured: torch.Tensor
    scored: torch.Tensor


def _observe(random: np.random.Generator, routes: Sequence[paths.Route], rate: float, steps: int) -> Batch:
    count, period = len(routes), 1 / rate
    times = (np.arange(steps + 1) + random.uniform(-0.03, 0.03, steps + 1) + 0.05) * period
    asked = times[:, None] + np.array([0, -0.05, 0.05, *FORECAST_TIMES])
    truth, yaws, scored = (
        np.empty((count, *asked.shape), complex),
        np.empty((count, steps + 1)),
        np.empty((count, steps + 1), bool),
    )
    for row, route in enumerate(routes):
        clock = np.arange(len(route.places)) * paths.STEP
        start = random.uniform(0, max(clock[-1] - asked.max(), 0))
        truth[row], yaws[row] = (
            np.interp(asked + start, clock, route.places),
            np.interp(times + start, clock, route.yaws),
        )
        scored[row] = asked[:, -1] + start <= clock[-1]

    kinds = [class_of(route.label) for route in routes]
    rounded = np.array([kind.rounded for kind in kinds])
    # Odometry that drifts moves everything, parked or not.
    drift = (
        np.cumsum(paths.wander(random, (2, count, steps + 1), period, 3), axis=-1)
        * period
        * random.choice([0, 0.03, 0.08, 0.15], (count, 1))
    )
    # So does an error in the time of each pose, afresh at every measurement.
    jitter = (
        random.standard_t(4, drift.shape)
        * random.choice([0, 0.01, 0.03, 0.05], (count, 1))
        * np.where(rounded, 0.4, 1)[:, None]
    )
    sigma = np.exp(random.uniform(np.log(0.02), np.log(np.where(rounded, 0.15, 0.3))))[:, None]
    slow = paths.wander(random, (2, count, steps + 1), period, random.uniform(0.2, 2.5)) * random.uniform(
        0, 1.4, (count, 1)
    )
    error = sigma * (0.5 * random.standard_t(3, (2, count, steps + 1)).clip(-15, 15) + slow) + drift + jitter
    narrow = np.where(rounded, 1, random.uniform(0.35, 1, count))[:, None]
    seen = truth[..., 0] + (error[0] + 1j * narrow * error[1]) * np.exp(1j * yaws)
    truth += ((drift[0] + 1j * narrow * drift[1]) * np.exp(1j * yaws))[..., None]
    seen_yaws = yaws + np.exp(random.uniform(np.log(0.008), np.log(0.12), (count, 1))) * np.where(rounded, 6, 1)[
        :, None
    ] * (0.5 * random.standard_t(3, yaws.shape) + paths.wander(random, yaws.shape, period, 1))
    declared = np.clip(
        sigma[:, 0] * np.exp(random.normal(0.8, 0.6, count)), 0.04, 0.6
    )  # a sensor's own figure is rough
    noise = fitting.covariance(np.zeros(count), declared, declared)
    measured = random.random(yaws.shape) > random.choice([0, 0.05, 0.3], (count, 1))
    measured &= paths.wander(random, yaws.shape, period, 1) < 2  # hidden for a while

    # Some detectors tell which way a person faces. Others give no heading, or a wrong one.
    facing = random.random(count)
    faceless, misled = rounded & (facing < 0.3), facing > np.where(rounded, 0.8, 0.95)
    seen_yaws += misled[:, None] * (
        random.uniform(-np.pi, np.pi, (count, 1))
        + paths.wander(random, yaws.shape, period, 1) * random.random((count, 1))
    )

    tracks, everyone = table.blank(count, 0), np.arange(count)
    tracks["rounded"], tracks["acceleration"] = rounded, [kind.acceleration for kind in kinds]
    places = seen[..., None].view(float)
    motion.KalmanMotion().start(
        tracks, everyone, times[0], places[:, 0], noise, np.array([kind.speed for kind in kinds])
    )
    inputs, wanted = (
        np.zeros((steps, count, INPUTS), np.float32),
        np.zeros((steps, count, 2 + len(FORECAST_TIMES), 1), np.complex64),
    )
    variances = np.ones((steps, count, len(POINTS)), np.float32)
    for step, time in enumerate(times[1:]):
        rows, true = np.flatnonzero(measured[:, step + 1]), truth[:, step + 1]
        tracks["yaw"] = np.where(faceless, tracks["heading"], seen_yaws[:, step + 1])
        inputs[step, rows] = filter_step(tracks, rows, time, places[rows, step + 1], noise[rows])
        filtered = np.concatenate(
            [tracks["position"][:, None], tracks["velocity"][:, None], tracks["path"]], axis=1
        ).view(complex)[..., 0]
        exact = np.column_stack([true[:, 0], (true[:, 2] - true[:, 1]) / 0.1, true[:, 3:]])
        wanted[step, ..., 0] = (exact - filtered) * np.exp(-1j * tracks["heading"][:, None])
        variances[step] = np.column_stack(
            [motion.predict(tracks, time + ahead)[1][:, 0, 0] for ahead in (0, *FORECAST_TIMES)]
        )
    arrays = inputs, wanted.view(np.float32), variances, measured[:, 1:].T, (measured & scored)[:, 1:].T
    return Batch(*(torch.from_numpy(np.ascontiguousarray(array)) for array in arrays))


def _loss(
    network: MotionNetwork, batch: Batch, steps: slice, memory: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    outputs = []
    for inputs, measured in zip(batch.inputs[steps], batch.measured[steps], strict=True):
        *output, updated = network(inputs, memory)
        memory = torch.where(measured[:, None], updated, memory)
        outputs.append(output)
    corrections, log_spreads = (torch.stack(part) for part in zip(*outputs, strict=True))
    squared = (corrections - batch.wanted[steps]).square().sum(-1)
    distance = ((squared + 1e-4).sqrt() * LOSS_WEIGHTS).sum(-1) / batch.inputs[steps][..., STATURE].clamp(min=0.5) ** 2
    # Student's t, so that the variance is not set by the rare swerve.
    unlikeliness = log_spreads + 3 * torch.log1p(
        squared.detach()[..., POINTS] / (4 * batch.variances[steps] * log_spreads.exp())
    )
    scored = batch.scored[steps]
    return ((distance + 0.02 * unlikeliness.sum(-1)) * scored).sum() / scored.sum().clamp(min=1), memory.detach()


def train(
    out: Path,
    iterations: int,
    seed: int,
    own: Sequence[paths.Route] = (),
    progress: Callable[[float], None] = lambda done: None,
) -> list[float]:
    """Writes the weights and returns each step's loss. With `own` paths it starts from the shipped weights."""
    random = np.random.default_rng(seed)
    torch.manual_seed(seed)
    torch.set_num_threads(1)  # the matrices are too small to share, and the result then does not depend on the cores
    network = MotionNetwork()
    if own:
        network.load_state_dict(safetensors.torch.load_file(SHIPPED_WEIGHTS))
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.01)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 5e-4 if own else 4e-3, total_steps=max(iterations, 20), pct_start=0.1
    )
    pool = [paths.simulated(random, 25) for _ in range(min(10 * iterations, 20_000))]
    losses: list[float] = []
    while len(losses) < iterations:
        rate = int(random.choice(RATES))
        chunks = int(random.integers(1, 3 + rate // 12))
        # Half stay simulated, so that a short recording does not make it forget what it did not contain.
        sources = [own if own and row % 2 else pool for row in range(BATCH)]
        batch = _observe(
            random, [source[int(random.integers(len(source)))] for source in sources], rate, chunks * CHUNK
        )
        memory = torch.zeros(BATCH, table.MEMORY)
        for chunk in range(min(chunks, iterations - len(losses))):
            loss, memory = _loss(network, batch, slice(chunk * CHUNK, (chunk + 1) * CHUNK), memory)
            optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            losses.append(loss.item())
            progress(len(losses))
    out.write_bytes(safetensors.torch.save(network.state_dict(), {"format": "perception_ros motion 1"}))
    return losses
