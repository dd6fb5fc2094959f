from dataclasses import replace

import numpy as np
import pytest

from perception_ros.control.config import ControllerConfig, RobotConfig
from perception_ros.control.follower import Follower, State
from perception_ros.control.pid import PID
from perception_ros.control.safety import free_distance
from perception_ros.core.frames import Frames
from perception_ros.core.types import Command, Scan, Tracks
from perception_ros.offline.demo import ClosedLoop
from perception_ros.settings import Settings
from perception_ros.simulation.people import Dress, Person
from perception_ros.simulation.simulator import Simulator, SimulatorConfig
from perception_ros.simulation.stand_in import StandInDetector
from perception_ros.simulation.worlds import CRATE, Block, World, yard
from support import at, people


def test_pid_neither_winds_up_nor_kicks():
    pid = PID(1.0, 1.0, 1.0)
    assert [pid.update(10, 0, 0.1, (0, 1)) for _ in range(100)][-1] == 1
    assert pid.update(10, 9.5, 0.1, (0, 1)) == pytest.approx(0.5)


def test_free_distance_follows_the_arc():
    left = np.array([[2.0, 2.0]])
    assert free_distance(left, 0.0, 0.3) == free_distance(left, -0.5, 0.3) == np.inf
    assert free_distance(left, 0.5, 0.3) == pytest.approx(np.pi - 0.3)
    assert free_distance(np.array([[-1.0, 0], [2, 0]]), 0.0, 0.3) == pytest.approx(1.7)


class Rig:
    """A follower on a base that stays at the origin."""

    def __init__(self):
        frames, self.time = Frames(), 0.0
        frames.poses.set_static("odom", "base_link", np.eye(4))
        self.follower = Follower(ControllerConfig(), RobotConfig(), frames)

    def run(self, seconds, places=((4, 1),), ids=(1,), obstacle=(9, 9), tracks=True, scans=True, age=0.0):
        commands = []
        for _ in range(round(seconds / 0.05)):
            self.time += 0.05
            count, stamp = len(places), at(self.time)
            if tracks:
                motion = {"velocities": np.zeros((count, 3)), "forecasts": np.zeros((count, 4, 2))}
                self.follower.add_tracks(
                    Tracks(
                        **vars(people(self.time, places)),
                        ids=np.array(ids),
                        measured=np.full(count, at(self.time - age)),
                        **motion,
                    )
                )
            if scans:
                self.follower.add_scan(
                    Scan(stamp, "base_link", np.float32([[*obstacle, 0.5]]), np.float32([0.5]), np.int32([0]))
                )
            commands.append(self.follower.update(stamp))
        return commands


@pytest.fixture
def moving():
    rig = Rig()
    assert rig.run(1) == [None] * 20
    assert rig.follower.start(at(rig.time))
    commands = rig.run(1)
    assert commands[0].speed < 0.1 < 0.9 < commands[-1].speed
    assert commands[-1].turn_rate > 0
    return rig


def test_start_takes_the_nearest_person_ahead_or_says_why_not():
    rig = Rig()
    assert not rig.follower.start(at(0))
    assert rig.follower.reason == "no tracks have arrived"
    rig.run(0.1, [(-1, 0)])
    assert not rig.follower.start(at(rig.time))
    rig.run(0.1, [(5, 0), (-1, 0), (3, 1)], [4, 5, 6])
    assert rig.follower.start(at(rig.time))
    assert rig.follower.target_id == 6


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"tracks": False}, "tracks are stale"),
        ({"scans": False}, "obstacles from 'base_link' are stale"),
        ({"age": 0.5}, "not in sight"),
        ({"ids": (2,)}, "not in sight"),
        ({"places": ((4, np.nan),)}, "not a number"),
    ],
)
def test_it_stops_and_then_falls_silent(moving, fault, reason):
    commands = moving.run(2, **fault)
    assert Command() in commands[:9]
    assert set(commands[9:]) <= {Command(), None}
    assert commands[-1] is None
    assert reason in moving.follower.reason


def test_it_stops_for_an_obstacle_but_not_for_one_beside_it(moving):
    assert moving.run(0.1, [(4, 0)], obstacle=(0.5, 0.1))[0] == Command()
    assert moving.follower.state is State.BLOCKED
    assert moving.run(1, [(4, 0)], obstacle=(0.5, -0.6))[-1].speed > 0.8


def test_after_a_stop_or_a_long_loss_only_a_new_start_moves_it(moving):
    moving.run(9, ids=(2,))
    assert set(moving.run(1)) == {None}
    assert moving.follower.start(at(moving.time))
    assert moving.run(1)[-1].speed > 0
    moving.follower.stop()
    assert set(moving.run(2)) == {Command(), None}


def follow(world, seconds, sensor):
    simulator = Simulator(world, SimulatorConfig(range_sensor=sensor, width=320, height=240, columns=600))
    loop = ClosedLoop(simulator, StandInDetector(simulator), Settings())
    for _ in range(round(seconds / simulator.step_seconds)):
        loop.step()
    return loop


@pytest.mark.parametrize("sensor", ["lidar", "depth"])
def test_closed_loop_holds_the_gap_and_stops_short_of_a_crate(sensor):
    world = World(
        [Person(Dress((40, 40, 200), (60, 60, 60)), [(2, 2.2, 0), (7, 7, 0.8), (11, 11, 0.8)])], yard(-4, 16, 6)
    )
    verdict = follow(world, 13, sensor).referee.verdict()
    assert verdict.failures == []
    assert verdict.gap_error < 0.15

    blocked = follow(replace(world, blocks=[*world.blocks, Block.standing(5, 0, 0.4, 0.6, 0.35, CRATE)]), 10, sensor)
    assert blocked.follower.state is State.BLOCKED
    assert 0.05 < blocked.referee.verdict().clearance < 0.5
    assert "the gap was not held" in blocked.referee.verdict().failures
