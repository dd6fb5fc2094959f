import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from perception_ros.core.errors import InputError
from perception_ros.core.types import Frame
from perception_ros.detection.config import DetectorConfig
from perception_ros.detection.detector import Detector
from perception_ros.evaluation.detection import score_kitti_objects
from perception_ros.geometry import boxes
from perception_ros.offline import prepare
from perception_ros.simulation.simulator import Simulator, SimulatorConfig
from perception_ros.simulation.worlds import plaza
from perception_ros.tracking.tracker import Tracker


def test_it_finds_a_simulated_person(detector):
    simulator = Simulator(plaza(), SimulatorConfig())
    simulator.step()
    rows, columns = np.nonzero(simulator.picture.owners == 0)
    found = detector.update(Frame(5, "camera", simulator.picture.image))
    assert (found.stamp, found.labels[0]) == (5, "person")
    assert boxes.iou(found.boxes[:1], np.array([[columns.min(), rows.min(), columns.max(), rows.max()]]))[0, 0] > 0.8


@pytest.mark.usefixtures("detector")
def test_once_prepared_it_needs_neither_torch_nor_the_hub_and_reports_nothing_home():
    script = """
import sys
from perception_ros.detection.detector import Detector
from perception_ros.tracking.tracker import Tracker
Detector(), Tracker()
assert "torch" not in sys.modules
assert sys.modules["openvino_telemetry"] is None
"""
    Tracker()
    subprocess.run([sys.executable, "-c", script], check=True, env={**os.environ, "HF_HUB_OFFLINE": "1"})


def test_a_model_in_a_folder_gives_what_torch_gives(tmp_path, monkeypatch):
    """D-FINE with random weights: a fixed input size, and sigmoid scores."""
    import torch
    import transformers

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    torch.manual_seed(0)
    model = transformers.DFineForObjectDetection(
        transformers.DFineConfig(num_labels=3, decoder_layers=2, num_queries=20)
    ).eval()
    for layer in model.modules():  # with their initial statistics, every position in the image would tie
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            layer.train()
    image = np.random.default_rng(0).integers(0, 255, (128, 128, 3), np.uint8)
    processor = transformers.RTDetrImageProcessor(size={"height": 128, "width": 128})
    inputs = processor(image[..., ::-1].copy(), return_tensors="pt")
    with torch.no_grad():
        model(**inputs)
        expected = model.eval()(**inputs)
    model.save_pretrained(tmp_path / "model")
    processor.save_pretrained(tmp_path / "model")

    detector = Detector(DetectorConfig(model=str(tmp_path / "model"), precision="f32", threshold=1e-4))
    found = detector.update(Frame(0, "camera", image))
    reference = boxes.clip(boxes.from_centre_size(128 * expected.pred_boxes[0].numpy().astype(float)), 128, 128)
    assert (detector.card.softmax, detector.card.fixed_size) == (False, (128, 128))
    assert len(found) > 3
    assert np.median(boxes.iou(found.boxes, reference).max(axis=1)) > 0.99


def test_a_folder_that_is_no_model_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with pytest.raises(InputError, match="cannot load the model"):
        Detector(DetectorConfig(model=str(tmp_path)))


def test_prepare_accepts_a_true_export_and_deletes_a_false_one(cli, detector, tmp_path, monkeypatch):
    monkeypatch.setattr(prepare, "IMAGES", 2)
    code, printed = cli("prepare")
    assert (code, "matches torch" in printed) == (0, True)

    class Shifted:
        folder, precision = tmp_path, "int8"

        def update(self, frame):
            found = detector.update(frame)
            return replace(found, boxes=found.boxes + 25)

    monkeypatch.setattr(prepare, "Detector", lambda config: Shifted())
    assert "matches torch on only" in cli("prepare")[0]
    assert not tmp_path.exists()


def test_3d_average_precision_of_a_known_case(tmp_path):
    car = "Car 0 0 0 100 100 200 150 1.5 2 4 {} 1.6 20 0.3 {}"
    for folder, lines in (("truth", [(0, ""), (9, "")]), ("found", [(0.1, 0.9), (-9, 0.8), (9.7, 0.7)])):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "000000.txt").write_text("\n".join(car.format(*line) for line in lines))
    scores = score_kitti_objects(tmp_path / "truth", tmp_path / "found")
    assert (scores["car@0.5"]["AP"], scores["car@0.7"]["AP"]) == pytest.approx((50 + 50 * 2 / 3, 50))
