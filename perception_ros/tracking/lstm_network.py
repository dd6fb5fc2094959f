"""The update and prediction LSTMs (after Hu et al., 2019). Only training and the one export import this."""

import torch
from torch import Tensor, nn

from perception_ros.core.types import FORECAST_TIMES
from perception_ros.tracking.lstm_inputs import ELAPSED, INNOVATION, INPUTS, STATURE, TURN, VELOCITY
from perception_ros.tracking.motion import KNOT
from perception_ros.tracking.table import UNITS

KNOTS = len(FORECAST_TIMES)


class MotionNetwork(nn.Module):
    """One step. All that it returns is a correction to the Kalman filter, in the frame of the track's heading."""

    times: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(INPUTS + 2, UNITS), nn.ReLU())
        self.update, self.predict = nn.LSTMCell(UNITS, UNITS), nn.LSTMCell(UNITS + 4, UNITS)
        self.fused = nn.Linear(UNITS, 6)
        self.ahead = nn.Sequential(nn.Linear(2 * UNITS, UNITS), nn.ReLU(), last := nn.Linear(UNITS, 4 * KNOTS + 1))
        for layer in (self.fused, last):
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)
        self.register_buffer("times", torch.tensor(FORECAST_TIMES, dtype=torch.float32)[:, None], persistent=False)

    def forward(self, inputs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Corrections to position, velocity and each forecast point; log variance ratios now and ahead; the memory."""
        update_h, update_c, predict_h, predict_c, old_position, old_velocity, old_bend = memory.split(
            [UNITS] * 4 + [2] * 3, dim=1
        )
        innovation, velocity, turn = inputs[:, INNOVATION], inputs[:, VELOCITY], inputs[:, TURN]
        elapsed, stature = inputs[:, ELAPSED, None], inputs[:, STATURE, None]

        # How far the measurement is from where the prediction LSTM last said that it would be.
        expected = old_position + old_velocity * elapsed + old_bend * (elapsed / KNOT).clamp(max=1) ** 2
        x, y, cos, sin = expected[:, :1], expected[:, 1:], turn[:, :1], turn[:, 1:]
        surprise = innovation - torch.cat([cos * x - sin * y, sin * x + cos * y], dim=1)

        seen = torch.cat(
            [_squash(8 * surprise), _squash(8 * innovation), _squash(velocity), inputs[:, VELOCITY.stop :]], dim=1
        )
        update_h, update_c = self.update(self.embed(seen), (update_h, update_c))
        fused = self.fused(update_h)
        position = 0.1 * fused[:, :2] + 0.5 * fused[:, 4:5] * innovation
        speed = 0.5 * stature * fused[:, 2:4] + fused[:, 5:] * _squash(velocity)

        predict_h, predict_c = self.predict(torch.cat([update_h, 5 * position, speed], dim=1), (predict_h, predict_c))
        ahead = self.ahead(torch.cat([update_h, predict_h], dim=1))
        bends = 0.5 * stature[:, None] * ahead[:, : 2 * KNOTS].reshape(-1, KNOTS, 2)
        bends = (bends + 0.2 * ahead[:, 2 * KNOTS : 3 * KNOTS, None] * velocity[:, None]) * self.times**1.5
        path = position[:, None] + speed[:, None] * self.times + bends

        memory = torch.cat([update_h, update_c, predict_h, predict_c, position, speed, bends[:, 0]], dim=1)
        return torch.cat([position[:, None], speed[:, None], path], dim=1), ahead[:, 3 * KNOTS :], memory


def _squash(value: Tensor) -> Tensor:
    return value / (1 + value.abs()).sqrt()
