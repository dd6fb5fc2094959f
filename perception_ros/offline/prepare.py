"""Does ahead of time all that a first start would: download, export, quantise and compile."""

import shutil
from itertools import islice
from pathlib import Path

from perception_ros.core.errors import InputError
from perception_ros.detection.detector import Detector
from perception_ros.detection.reference import TorchDetector, agreement
from perception_ros.geometry.arrays import Array
from perception_ros.messages.images import decode_colour
from perception_ros.pipeline import COMPOSED
from perception_ros.recordings.opening import open_recordings, sensor_topics
from perception_ros.settings import Settings
from perception_ros.warm_up import warm_up

IMAGES, EVERY = 8, 10  # and the frames from one to the next
LEAST_AGREEMENT = 0.85


def prepare(settings: Settings, recording: Path | None) -> str:
    """Returns a report. An export that disagrees with torch, on the recording or in the simulator, is deleted."""
    images = _recorded_images(recording, settings) if recording else _simulated_images()
    detector = Detector(settings.detector)
    matched, total = agreement(detector, TorchDetector(settings.detector), images)
    if not total:
        raise InputError("the model finds nothing here to check its export on; name a recording with its classes")
    if matched < LEAST_AGREEMENT * total:
        shutil.rmtree(detector.folder)
        raise InputError(f"the export matches torch on only {matched} of {total} boxes; set detector.precision to f32")
    warm_up(COMPOSED, settings)
    return f"The {detector.precision} export matches torch on {matched} of {total} boxes: {detector.folder}"


def _recorded_images(path: Path, settings: Settings) -> list[Array]:
    recordings = open_recordings(path)
    topic = sensor_topics(recordings[0], settings.topics).get("image")
    if topic is None:
        raise InputError(f"{path} has no colour image to check the export on")
    messages = (message for recording in recordings for message in islice(recording.messages([topic]), 0, None, EVERY))
    return [decode_colour(message.value) for message in islice(messages, IMAGES)]


def _simulated_images() -> list[Array]:
    from perception_ros.simulation.simulator import Simulator, SimulatorConfig
    from perception_ros.simulation.worlds import plaza

    images = []
    for seconds in range(IMAGES):
        simulator = Simulator(plaza(), SimulatorConfig())
        simulator.time = 2.0 * seconds
        simulator.position = simulator.world.people[0].position(simulator.time) - (3, 0.5)
        simulator.step()
        assert simulator.picture
        images.append(simulator.picture.image)
    return images
