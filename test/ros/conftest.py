import pytest

pytest.importorskip("rclpy")

from tools import graph


@pytest.fixture(scope="session", autouse=True)
def _isolated_and_prepared(detector):
    """The first export and compilation happen here, outside any test's patience."""
    from perception_ros.pipeline import COMPOSED
    from perception_ros.settings import Settings
    from perception_ros.warm_up import warm_up

    graph.isolate()
    warm_up(COMPOSED, Settings())


@pytest.fixture
def probe():
    with graph.probe() as opened:
        yield opened
