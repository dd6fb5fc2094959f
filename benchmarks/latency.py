"""From publishing a scan to receiving its tracks, over real ROS 2 processes, with the detector running."""

import sys
import time
from collections.abc import Iterator
from typing import Any

from benchmarks.inputs import Inputs
from benchmarks.timing import Row
from perception_ros.geometry.poses import inverse
from perception_ros.messages.channels import IN_SPACE
from perception_ros.messages.clouds import encode_points
from perception_ros.messages.images import encode_camera, encode_image
from perception_ros.messages.store import Message, stamp_of
from perception_ros.messages.transforms import encode_transforms
from tools import graph

PERIOD, SETTLING, SCANS, PATIENCE = 0.1, 30, 150, 2000


def _measure(inputs: Inputs, process: graph.Process) -> list[float]:
    """Counts a result only if it holds an object that this very scan measured."""
    sent: dict[int, float] = {}
    latencies: dict[int, float] = {}

    def receive(message: Any) -> None:
        if any(stamp_of(found) == stamp_of(message) for found in message.detections):
            latencies[stamp_of(message)] = 1000 * (time.perf_counter() - sent[stamp_of(message)])

    with process, graph.probe() as probe:
        probe.on("/perception/tracks_3d", IN_SPACE, receive)
        probe.send(
            Message("/tf_static", 0, encode_transforms(0, [("lidar", "camera", inverse(inputs.camera_from_lidar))]))
        )
        counted, began = [], time.perf_counter()
        for step in range(PATIENCE):
            stamp, frame = time.time_ns(), inputs.frame(step)
            scan = encode_points(stamp, "lidar", inputs.scans[frame], intensity=inputs.scans[frame][:, 0])
            probe.send(Message("/camera/camera_info", stamp, encode_camera(stamp, "camera", inputs.camera)))
            probe.send(Message("/camera/image", stamp, encode_image(stamp, "camera", inputs.images[frame])))
            sent[stamp] = time.perf_counter()
            probe.send(Message("/lidar/points", stamp, scan))
            counted += [stamp] * (len(latencies) >= SETTLING)
            probe.spin(began + (step + 1) * PERIOD - time.perf_counter())
            if len(counted) == SCANS or process.code is not None:
                break
        probe.spin(0.5)
        if not counted:
            raise SystemExit(f"bench: no tracks came from:\n{process.output}")
        return [latencies[stamp] for stamp in counted if stamp in latencies]


def latency(inputs: Inputs) -> Iterator[Row]:
    graph.isolate()
    theirs = _measure(inputs, graph.Process(sys.executable, "-m", "benchmarks.inline_node"))
    for composed, name in ((True, "Scan to tracks over ROS, p95"), (False, "The same with composed:=false")):
        ours = _measure(
            inputs,
            graph.launch(
                "perception.launch.py", image="/camera/image", points="/lidar/points", depth="none", composed=composed
            ),
        )
        agreement = f"{len(ours)} of {SCANS} scans, the peer {len(theirs)}"
        yield Row(name, ours, "YOLO11n, Open3D in line", theirs, agreement, len(ours) >= 0.95 * SCANS, percentile=95)
