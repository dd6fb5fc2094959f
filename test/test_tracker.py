from itertools import islice

import cv2
import numpy as np
import pytest

from perception_ros.core.errors import InputError
from perception_ros.core.types import Detections, Frame
from perception_ros.offline.scoring import keeps_identity
from perception_ros.offline.session import DetectorPace, Session
from perception_ros.settings import Settings
from perception_ros.simulation.people import Dress, Person
from perception_ros.simulation.simulator import Simulator, SimulatorConfig
from perception_ros.simulation.stand_in import StandInDetector
from perception_ros.simulation.trials import TRIALS
from perception_ros.simulation.worlds import PILLAR, Block, World, yard
from perception_ros.tracking.config import TrackerConfig
from perception_ros.tracking.ids import lasting_ids
from perception_ros.tracking.kcf import KCF
from perception_ros.tracking.tracker import Tracker
from support import at, people

RED, BLUE = Dress((40, 40, 200), (60, 60, 60)), Dress((200, 120, 30), (150, 170, 180))


def texture(seed, size):
    return cv2.resize(
        np.random.default_rng(seed).integers(0, 255, (size[1] // 6, size[0] // 6, 3), np.uint8),
        size,
        interpolation=cv2.INTER_CUBIC,
    )


def stage_set(x, y, scale=1.0, target=True):
    """A 48x72 patch with its centre at x, y, on a dull background."""
    image = texture(0, (320, 240)) // 4 + 90
    warp = np.array([[scale, 0, x - 23.5 * scale], [0, scale, y - 35.5 * scale]])
    return (
        cv2.warpAffine(texture(1, (48, 72)), warp, (320, 240), image, borderMode=cv2.BORDER_TRANSPARENT)
        if target
        else image
    )


@pytest.mark.parametrize("grey", [False, True])
def test_kcf_follows_position_and_scale_to_a_fraction_of_a_cell(grey):
    def view(step):
        image = stage_set(100 + 3.3 * step, 120 - 0.7 * step, 1.015**step)
        return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if grey else image

    kcf, box = KCF(), np.array([[100, 120, 48, 72.0]])
    kcf.learn(view(0), [7], box)
    for step in range(1, 25):
        box, seen = kcf.update(view(step), [7], box, np.array([True]))
        assert seen[0]
    assert box[0, :2] == pytest.approx((179.2, 103.2), abs=2)
    assert box[0, 2] == pytest.approx(48 * 1.015**24, rel=0.12)  # the still background in its window holds it back


def test_kcf_knows_when_its_target_is_hidden_and_learns_nothing_then():
    kcf, box, fixed = KCF(), np.array([[100, 120, 48, 72.0]]), np.array([False])
    kcf.learn(stage_set(100, 120), [0], box)
    assert all(kcf.update(stage_set(100, 120), [0], box, fixed)[1][0] for _ in range(10))
    assert not any(
        kcf.update(np.roll(stage_set(0, 0, target=False), 40, axis=0), [0], box, fixed)[1][0] for _ in range(15)
    )
    found, seen = kcf.update(stage_set(110, 120), [0], box, fixed)
    assert seen[0]
    assert found[0, 0] == pytest.approx(110, abs=1.5)


def test_with_only_a_camera_kcf_carries_the_box_between_late_detections():
    tracker = Tracker()
    places = [100 + 60 * np.sin(step / 8) for step in range(50)]
    for step, x in enumerate(places):
        tracks = tracker.update(Frame(at(step / 30), "camera", stage_set(x, 120)))
        if step >= 12:
            assert tracks.ids.tolist() == [1]
            assert tracks.boxes[0, ::2].mean() == pytest.approx(x, abs=4)
        if step % 10 == 2:  # of the frame two before
            box = np.array([[places[step - 2] - 24, 84, places[step - 2] + 24, 156]])
            tracker.add(Detections.in_image(at((step - 2) / 30), "camera", np.array(["person"]), np.array([0.95]), box))


@pytest.mark.parametrize("motion", ["lstm", "kalman"])
@pytest.mark.parametrize("rate", [5, 10, 30, 60])
def test_velocity_and_forecast_at_any_rate_with_missed_frames(motion, rate):
    tracker, random, errors = Tracker(TrackerConfig(motion=motion)), np.random.default_rng(rate), []
    for time in np.arange(0, 12, 1 / rate):
        seen = [(0.8 * time + random.normal(0, 0.04), 0.6 * time + random.normal(0, 0.04))] * (random.random() > 0.15)
        tracks = tracker.update(people(time, seen))
        if time > 2 and len(tracks):
            assert tracks.ids.tolist() == [1]
            errors.append(
                [
                    np.hypot(*(tracks.velocities[0, :2] - (0.8, 0.6))),
                    np.hypot(*(tracks.forecasts[0, 1] - np.array((0.8, 0.6)) * (time + 1))),
                ]
            )
    assert len(errors) > 8 * rate
    assert (np.median(errors, axis=0) < (0.2, 0.25)).all()


def test_a_weak_detection_continues_a_track_but_starts_none():
    tracker = Tracker()
    for step in range(5):
        tracker.update(people(step / 10, [(3, 0)]))
    for step in range(5, 12):
        tracks = tracker.update(people(step / 10, [(3, 0), (8, 8)], score=0.4))
    assert (tracks.ids.tolist(), tracks.measured.tolist()) == ([1], [at(1.1)])


@pytest.mark.parametrize("rate", [5, 50])
@pytest.mark.parametrize(("absence", "later_id"), [(1.0, 1), (2.6, 2)])
def test_ages_are_in_seconds(rate, absence, later_id):
    tracker = Tracker()
    for time in np.arange(0, 2 + absence, 1 / rate):
        tracks = tracker.update(people(time, [] if 1 < time < 1 + absence else [(3, 0)]))
    assert tracks.ids.tolist() == [later_id]


def test_class_and_size_are_voted():
    tracker = Tracker()
    for step, (label, length) in enumerate([("car", 4)] * 8 + [("truck", 6)]):
        detections = people(step / 10, [(10, 0)], label=label)
        detections.cuboids[0, 3] = length
        tracks = tracker.update(detections)
    assert tracks.labels.tolist() == ["car"]
    assert 4 < tracks.cuboids[0, 3] < 4.4


def test_ids_do_not_repeat_across_restarts(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    first, second = list(islice(lasting_ids(), 150)), list(islice(lasting_ids(), 150))
    assert len({*first, *second}) == 300


def test_wrong_motion_weights_are_named(tmp_path):
    (tmp_path / "junk").write_text("junk")
    for name, cause in (("junk", "was not made by"), ("absent", "do not exist")):
        with pytest.raises(InputError, match=cause):
            Tracker(TrackerConfig(motion_weights=str(tmp_path / name)))


def watch(world, seconds, pace=None, detect=True):
    """The time and tracks of each scan, from a parked robot."""
    simulator, reports = Simulator(world, SimulatorConfig(width=320, height=240, beams=16, columns=720)), []

    def listen(channel, value):
        if channel == "tracks_3d":
            reports.append((simulator.time, value))

    session = Session(Settings(), simulator.topics, StandInDetector(simulator) if detect else None, listen, pace)
    session.feed(simulator.rig())
    while simulator.time < seconds:
        for message in simulator.step():
            session.feed(message)
    return reports


def test_a_detection_that_is_a_second_late_names_a_track_where_it_is_now():
    walker = Person(RED, [(0, 4, -2.5), (4, 4, 2.5)])
    for time, tracks in watch(World([walker], yard(-4, 9, 6)), 3.4, DetectorPace(0.5, 1.0))[22:]:
        assert tracks.labels.tolist() == ["person"]
        assert tracks.measured[0] == tracks.stamp
        assert tracks.cuboids[0, :2] == pytest.approx(walker.position(time), abs=0.15)


@pytest.mark.parametrize("route", [[(0, -3, -3), (5, -3, 2)], [(0, 2, 0), (5, 7, 0)]], ids=["across", "away"])
def test_what_moves_is_tracked_with_no_detector_and_what_stands_is_not(route):
    walker = Person(RED, route)
    time, tracks = watch(World([walker, Person(BLUE, [(0, 0, 3)])], yard(-6, 9, 6)), 4, detect=False)[-1]
    assert tracks.labels.tolist() == ["unknown"]
    assert tracks.cuboids[0, :2] == pytest.approx(walker.position(time), abs=0.2)


def test_a_track_behind_the_camera_survives_merging_with_a_wall_and_a_pillar():
    walker = Person(RED, [(1, 3, 0), (3, 1.5, 1.55), (9, -4, 1.55), (11, -4, -0.5)])
    blocks = [*yard(-6, 9, 2.0), Block.standing(-1.5, 1.1, 0.25, 0.25, 3, PILLAR)]
    time, tracks = watch(World([walker], blocks), 11.5)[-1]
    assert (tracks.ids[0], tracks.labels[0]) == (1, "person")
    assert tracks.cuboids[0, :2] == pytest.approx(walker.position(time), abs=0.2)


def test_a_track_lets_go_of_obstacles_that_turn_out_to_be_someone_else():
    """One person is put in another's place between two scans, which no range sensor can notice."""
    world = World([Person(RED, [(0, 3, 0)])], yard(-4, 9, 6))
    standing = world.people[0].mesh
    stranger = Person(BLUE, [(0, 3, 0)])
    world.people[0].mesh = lambda time, owner: (standing if time < 2 else stranger.mesh)(time, owner)
    reports = watch(world, 4)
    assert reports[18][1].ids.tolist() == [1]
    last = reports[-1][1]
    assert last.ids[last.measured == last.stamp].tolist() == [2]


@pytest.mark.parametrize("trial", TRIALS)
def test_identity_is_kept(trial):
    assert [seed for seed in range(4) if not keeps_identity(trial, seed, Settings())] == []


def test_identity_is_kept_with_a_depth_camera():
    assert keeps_identity("crossing", 0, Settings(), "depth")
