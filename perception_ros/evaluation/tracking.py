"""HOTA, MOTA and IDF1 of result files, by TrackEval with each benchmark's own rules."""

import contextlib
import io
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from perception_ros.core.errors import InputError
from perception_ros.geometry import boxes
from perception_ros.recordings.kitti import Kitti, read_labels
from perception_ros.recordings.mot import Mot
from perception_ros.recordings.recording import read_numbers

Scores = dict[str, dict[str, float]]
KITTI_VALIDATION = ("0001", "0006", "0008", "0010", "0012", "0013", "0014", "0015", "0016", "0018", "0019")


def _trackeval() -> Any:
    try:
        import trackeval
    except ImportError as error:
        raise InputError(
            "scoring needs TrackEval: pip install '.[eval]', then pip install --no-deps trackeval"
        ) from error
    return trackeval


def _figures(sequences: dict[str, Any]) -> dict[str, float]:
    """From each sequence's data as TrackEval prepares it."""
    metrics = _trackeval().metrics
    combined: dict[str, Any] = {}
    for metric in (metrics.HOTA(), metrics.CLEAR({"PRINT_CONFIG": False}), metrics.Identity({"PRINT_CONFIG": False})):
        combined |= metric.combine_sequences({name: metric.eval_sequence(data) for name, data in sequences.items()})
    shares = {name: 100 * float(np.mean(combined[name])) for name in ("HOTA", "DetA", "AssA", "MOTA", "IDF1")}
    return shares | {"switches": float(combined["IDSW"])}


def score_kitti(sequences: Sequence[Kitti], labels: Path, results: Path) -> Scores:
    """`labels` is the folder label_02, and `results` holds one file a sequence."""
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
        root = Path(scratch)
        (root / "label_02").symlink_to(labels.resolve())
        (root / "results").symlink_to(results.resolve())
        lengths = "".join(f"{sequence.name} empty 000000 {len(sequence.stamps):06d}\n" for sequence in sequences)
        (root / "evaluate_tracking.seqmap.training").write_text(lengths)
        folders = {
            "GT_FOLDER": scratch,
            "TRACKERS_FOLDER": scratch,
            "TRACKERS_TO_EVAL": ["results"],
            "TRACKER_SUB_FOLDER": "",
        }
        dataset = _trackeval().datasets.Kitti2DBox(folders)
        raw = {sequence.name: dataset.get_raw_seq_data("results", sequence.name) for sequence in sequences}
        return {
            kind: _figures({name: dataset.get_preprocessed_seq_data(data, kind) for name, data in raw.items()})
            for kind in ("car", "pedestrian")
        }


def score_mot(sequences: Sequence[Mot], results: Path) -> Scores:
    prepared = {}
    for sequence in sequences:
        # MOT15's ground truth has world coordinates where later ones have a class.
        classes = read_numbers(sequence.folder / "gt/gt.txt", 8)[:, 7]
        options = {
            "GT_FOLDER": str(sequence.folder),
            "GT_LOC_FORMAT": "{gt_folder}/gt/gt.txt",
            "TRACKERS_FOLDER": str(results.parent),
            "TRACKERS_TO_EVAL": [results.name],
            "TRACKER_SUB_FOLDER": "",
            "SKIP_SPLIT_FOL": True,
            "SEQ_INFO": {sequence.name: len(sequence.stamps)},
            "BENCHMARK": "MOT17" if np.isin(classes, range(1, 14)).all() else "MOT15",
            "PRINT_CONFIG": False,
        }
        dataset = _trackeval().datasets.MotChallenge2DBox(options)
        prepared[sequence.name] = dataset.get_preprocessed_seq_data(
            dataset.get_raw_seq_data(results.name, sequence.name), "pedestrian"
        )
    return {"pedestrian": _figures(prepared)}


def score_any_class(labels: Path, results: Path, frames: int) -> Scores:
    """One KITTI sequence with every labelled object counted, vans and cyclists too, whatever class a track gives it."""
    truth, found = read_labels(labels), read_labels(results)
    data: dict[str, Any] = {"gt_ids": [], "tracker_ids": [], "similarity_scores": [], "num_timesteps": frames}
    for frame in range(frames):
        labelled, tracked = truth[truth["frame"] == frame], found[found["frame"] == frame]
        ignored, labelled = labelled[labelled["type"] == "DontCare"], labelled[labelled["type"] != "DontCare"]
        overlap = boxes.iou(labelled["box"], tracked["box"])
        # As in KITTI's own rules, an unmatched box does not count if it is small or in an unlabelled region.
        excused = (tracked["box"][:, 3] - tracked["box"][:, 1] <= 25) | (
            boxes.covered(tracked["box"], ignored["box"]) > 0.5
        ).any(axis=1)
        counted = (overlap >= 0.5).any(axis=0) | ~excused
        data["gt_ids"].append(labelled["id"])
        data["tracker_ids"].append(tracked["id"][counted])
        data["similarity_scores"].append(overlap[:, counted])
    for side in ("gt", "tracker"):
        everything = np.concatenate(data[f"{side}_ids"])
        distinct = np.unique(everything)
        data[f"{side}_ids"] = [np.searchsorted(distinct, ids) for ids in data[f"{side}_ids"]]
        data[f"num_{side}_ids"], data[f"num_{side}_dets"] = len(distinct), len(everything)
    return {"all": _figures({labels.stem: data})}
