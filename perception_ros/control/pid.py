from dataclasses import dataclass


@dataclass
class PID:
    """The derivative acts on the filtered measurement, so a change of goal gives no kick."""

    proportional: float
    integral: float
    derivative: float
    filter_time: float = 0.2  # seconds

    def __post_init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._sum = self._rate = 0.0
        self._last: float | None = None

    def update(
        self, measured: float, goal: float, elapsed: float, limits: tuple[float, float], feed_forward: float = 0.0
    ) -> float:
        """Positive when the measurement is above the goal."""
        if self._last is not None:
            self._rate += (measured - self._last - self._rate * elapsed) / (self.filter_time + elapsed)
        self._last, error = measured, measured - goal
        output = feed_forward + self.proportional * error + self._sum + self.derivative * self._rate
        if (output < limits[1] or error < 0) and (output > limits[0] or error > 0):  # no wind-up into a limit
            self._sum += self.integral * error * elapsed
        return min(max(output, limits[0]), limits[1])
