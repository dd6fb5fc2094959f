"""Seeded worlds that try to make a tracker lose person 0. Each comes with how many seconds it lasts."""

import math
from collections.abc import Callable

import numpy as np

from perception_ros.simulation.people import Dress, Person
from perception_ros.simulation.worlds import PILLAR, WALL, Block, World, yard

Trial = Callable[[np.random.Generator], tuple[World, float]]
WAIT = 1.0  # seconds before person 0 sets off


def _walker(random: np.random.Generator, start: float, pace: float, places: list[complex]) -> tuple[Person, float]:
    """With the time at which they arrive."""
    route = np.array(places)
    times = start + np.append(0, np.cumsum(np.abs(np.diff(route)))) / pace
    return Person(Dress.random(random), np.column_stack([times, route.real, route.imag]), np.pi), float(times[-1])


def crossing(random: np.random.Generator) -> tuple[World, float]:
    """Two people pass shoulder to shoulder, either of them the nearer."""
    side, meeting, seconds = random.choice([-1, 1]), complex(random.uniform(3.8, 5.5), 0), random.uniform(1.8, 2.6)
    ours = side * 1j * np.exp(1j * random.uniform(-0.3, 0.3))
    theirs = -ours * np.exp(1j * random.uniform(-0.9, 0.9))
    paces = random.uniform(0.7, 1.2, 2)
    relative = ours * paces[0] - theirs * paces[1]
    miss = 1j * relative / abs(relative) * random.choice([-1, 1]) * random.uniform(0.5, 0.8)
    people = [
        _walker(random, WAIT, pace, [centre - way * pace * seconds, centre + way * pace * 2])[0]
        for pace, centre, way in zip(paces, (meeting, meeting + miss), (ours, theirs), strict=True)
    ]
    return World(people, yard(-4, 12, 7)), WAIT + seconds + 2.5


def hidden(random: np.random.Generator) -> tuple[World, float]:
    """A screen hides all of person 0 for 3 s, while a stranger comes out at the end where they went in."""
    side, pace, depth = random.choice([-1, 1]), random.uniform(0.6, 1.1), random.uniform(5.2, 6.5)
    shadow, screen = pace * 3 / 2 + 0.3, depth - 1.0
    target, arrival = _walker(
        random, WAIT, pace, [complex(depth, -side * (shadow + 1.3)), complex(depth, side * (shadow + 1.5))]
    )
    lurking = [complex(depth + 0.8, 0), complex(depth + 0.8, -side * (shadow + 2))]
    stranger, _ = _walker(random, random.uniform(2, 4), random.uniform(0.7, 1.2), lurking)
    return World(
        [target, stranger], [*yard(-4, 12, 7), Block.standing(screen, 0, 0.15, 2 * shadow * screen / depth, 2.4, WALL)]
    ), arrival + 1.5


def circling(random: np.random.Generator) -> tuple[World, float]:
    """Once round the robot, mostly unseen by its camera, brushing past a pillar and someone who stands behind it."""
    radius, side = random.uniform(1.6, 2.6), random.choice([-1, 1])
    lap = [radius * np.exp(1j * side * angle) for angle in np.linspace(0, 2 * math.pi, 25)]
    target, arrival = _walker(random, WAIT, random.uniform(0.8, 1.4), lap)
    pillar, bystander = (radius + 0.6) * np.exp(1j * side * random.uniform((1.4, 3.2), (2.6, 4.8)))
    people = [target, Person(Dress.random(random), [(0, bystander.real, bystander.imag)])]
    return World(
        people, [*yard(-5, 9, 6), Block.standing(pillar.real, pillar.imag, 0.35, 0.35, 3, PILLAR)]
    ), arrival + 1.5


TRIALS: dict[str, Trial] = {"crossing": crossing, "hidden": hidden, "circling": circling}
