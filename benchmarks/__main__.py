import argparse
import json
import os
import sys
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table

from benchmarks import inputs, latency, stages

DRIVE = "kitti/raw/2011_09_26/2011_09_26_drive_0005_sync"
BENCHMARKS = {
    work.__name__: work
    for work in (
        stages.projection,
        stages.ground,
        stages.clustering,
        stages.depth,
        stages.kcf,
        stages.growth,
        stages.detector,
        latency.latency,
    )
}


def main() -> None:
    data = os.environ.get("PERCEPTION_ROS_DATA")
    parser = argparse.ArgumentParser(
        prog="./dev bench", description="Each stage beside its fastest peer. Run nothing else meanwhile."
    )
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS))
    parser.add_argument(
        "--drive",
        type=Path,
        default=data and Path(data, DRIVE),
        help="a KITTI raw drive; without one the scans are simulated",
    )
    parser.add_argument("--json", type=Path, metavar="FILE")
    arguments = parser.parse_args()
    given = inputs.from_drive(arguments.drive) if arguments.drive else inputs.simulated()

    rows, table = (
        [],
        Table(
            "Work", "Ours, ms\nmedian / p95", "Peer", "Peer, ms\nmedian / p95", "Ratio", "Agreement", title=given.name
        ),
    )
    for name in arguments.only:
        print(f"bench: {name}", file=sys.stderr)
        rows += BENCHMARKS[name](given)
    for row in rows:
        ours, theirs = ("{:.2f} / {:.2f}".format(*np.percentile(times, (50, 95))) for times in (row.ours, row.theirs))
        ratio = np.percentile(row.theirs, row.percentile) / np.percentile(row.ours, row.percentile)
        table.add_row(
            row.name, ours, row.peer, theirs, f"{ratio:.1f}x", row.agreement + " DISAGREES" * (not row.agrees)
        )
    Console(width=160).print(table)
    if arguments.json:
        arguments.json.write_text(json.dumps([row.record() for row in rows], indent=1) + "\n")
    sys.exit(not all(row.agrees for row in rows))


main()
