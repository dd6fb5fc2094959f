import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from perception_ros.geometry import boxes, fitting
from perception_ros.geometry.camera import Camera
from perception_ros.geometry.pose_table import PoseTable
from perception_ros.geometry.poses import from_quaternion, from_yaw, inverse, yaw_of
from support import at

MATRIX = np.array([[500.0, 0, 320], [0, 510, 240], [0, 0, 1]])
LENSES = {
    "pinhole": ((), False),
    "plumb_bob": ((-0.28, 0.07, 0.001, -0.002, 0.01), False),
    "rational": ((0.548, -0.021, 0.00002, -0.00007, -0.0027, 0.89, 0.086, -0.0139), False),
    "fisheye": ((-0.01, 0.04, -0.04, 0.007), True),
}


def camera(distortion=(), fisheye=False):
    return Camera(640, 480, 500.0, 510.0, 320.0, 240.0, distortion, fisheye)


@pytest.mark.parametrize(("distortion", "fisheye"), LENSES.values(), ids=LENSES)
def test_projection_matches_opencv_and_rays_undo_it(distortion, fisheye):
    points = np.random.default_rng(0).uniform((-2, -1.5, 3), (2, 1.5, 9), (500, 3))
    reference = cv2.fisheye.projectPoints if fisheye else cv2.projectPoints
    expected = reference(points[:, None], np.zeros(3), np.zeros(3), MATRIX, np.array(distortion or (0.0,) * 4))[0][:, 0]
    lens = camera(distortion, fisheye)
    assert np.abs(lens.project(points, np.eye(4))[:, :2] - expected).max() < 0.01
    assert lens.project(np.array([[*lens.rays[20, 30], 1.0]]), np.eye(4))[0, :2] == pytest.approx((30, 20), abs=0.01)


def test_points_behind_or_past_the_lens_never_reach_the_image():
    folding = np.array([[1.8, 0, 1]])  # this lens's polynomial brings it back to near the centre
    assert (
        abs(cv2.projectPoints(folding, np.zeros(3), np.zeros(3), MATRIX, np.array([-0.3, 0, 0, 0]))[0][0, 0, 0] - 320)
        < 50
    )
    assert np.isnan(camera((-0.3,)).depth_image(np.vstack([folding, (0, 0, -4), (np.nan, 0, 1)]), np.eye(4))).all()


@pytest.mark.parametrize("depths", [(2, 5), (5, 2)])
def test_the_nearest_point_wins_its_pixel(depths):
    image = camera().depth_image(np.array([[0.1 * depth, 0, depth] for depth in depths]), np.eye(4))
    assert np.argwhere(np.isfinite(image)).tolist() == [[240, 370]]
    assert image[240, 370] == 2


@given(st.lists(st.floats(-1, 1), min_size=4, max_size=4).filter(lambda values: np.linalg.norm(values) > 0.1))
@settings(derandomize=True, database=None, deadline=None)
def test_quaternions_match_scipy(quaternion):
    pose = from_quaternion((1, 2, 3), quaternion)
    assert np.allclose(pose[:3, :3], Rotation.from_quat(quaternion).as_matrix())
    assert np.allclose(pose @ inverse(pose), np.eye(4))


def driving_table():
    table = PoseTable()
    table.set_static("base", "lidar", from_yaw(1, 0, 0, 0))
    for step in range(11):
        table.add("odom", "base", at(step / 10), (step, 0, 0, 0, 0, np.sin(step * 0.01), np.cos(step * 0.01)))
    return table


def test_poses_are_interpolated_and_carried_a_little_ahead():
    table = driving_table()
    assert table.lookup("odom", "base", at(0.25))[0, 3] == pytest.approx(2.5)
    assert yaw_of(table.lookup("odom", "base", at(1.1))) == pytest.approx(0.22, abs=1e-3)
    assert table.lookup("lidar", "odom", at(0))[0, 3] == pytest.approx(-1)
    assert table.lookup("odom", "base", at(1.3)) is None
    assert table.lookup("odom", "elsewhere", at(0.5)) is None


def test_poses_start_again_when_time_jumps_back():
    table = driving_table()
    table.add("odom", "base", at(0), (7, 0, 0, 0, 0, 0, 1))
    assert table.lookup("odom", "lidar", at(0))[0, 3] == 8
    assert table.lookup("odom", "base", at(0.9)) is None


def test_suppression_keeps_the_best_box_of_each_kind():
    found = np.array([[0, 0, 10, 10], [1, 0, 11, 10], [1, 0, 11, 10], [30, 0, 40, 10.0]])
    assert boxes.distinct(found, np.array([0.6, 0.9, 0.5, 0.4]), np.array([0, 0, 1, 0]), 0.5).tolist() == [1, 2, 3]


def test_a_whole_box_is_placed_behind_the_two_faces_that_are_seen():
    centre, turn = 12 + 6j, np.exp(0.2j)
    faces = np.concatenate([-2 + 1j * np.linspace(-0.9, 0.9, 20), np.linspace(-2, 0, 20) - 0.9j]) * turn + centre
    points = np.column_stack([faces.real, faces.imag, np.ones(40)])
    yaw = fitting.l_shape_yaw(points, 0.0, np.pi / 4)
    assert yaw == pytest.approx(0.2, abs=0.03)
    assert fitting.place_box(points, yaw, 4.0, 1.8, np.zeros(2), np.array([11.0, 5]))[:2] == pytest.approx(
        (12, 6), abs=0.1
    )


def test_an_unknown_box_overlaps_nothing():
    known, unknown = np.array([[0, 0, 10, 10.0]]), np.full((1, 4), np.nan)
    assert boxes.covered(known, unknown) == boxes.covered(unknown, known) == boxes.iou(known, unknown) == 0
