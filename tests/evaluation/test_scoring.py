import json
import os
import shutil
import subprocess

import cv2
import numpy as np
import pytest
from got10k.experiments import ExperimentGOT10k, ExperimentOTB

from edge_tracker import Box, InputError, Result, State, Tracker
from edge_tracker.evaluation import metrics
from edge_tracker.evaluation.datasets import find_sequences
from edge_tracker.evaluation.protocol import Run, plan_passes, run_sequence
from edge_tracker.evaluation.report import evaluate
from edge_tracker.methods import METHODS
from tests.evaluation.layouts import write_got10k, write_images, write_rows
from tests.helpers import COMMAND, edge_track, write_video


class Replay:
    def __init__(self, boxes):
        self.boxes = iter(boxes)

    def update(self, frame, timestamp):
        return Result(State.TRACKING, Box(*next(self.boxes)), 1.0)

    def init(self, frame, box, timestamp):
        return self.update(frame, timestamp)


def run_of(truth, boxes, claimed=None):
    flags = np.ones(len(truth), bool)
    return Run(
        np.array(truth, float),
        np.array(boxes, float),
        flags if claimed is None else np.array(claimed),
        flags,
        flags * 0.002,
        flags * 0.9,
        np.arange(len(truth)) / 10,
    )


def noisy_track(rng, frames):
    truth = rng.uniform((-10, -10, 30, 30), (120, 80, 70, 70), (frames, 4)).round(2)
    boxes = (
        truth + rng.normal(0, 1, (frames, 4)) * rng.uniform(0, 1, (frames, 1)) * (25, 25, 7, 7)
    ).round(2)
    boxes[0] = truth[0]
    return truth, boxes


def test_success_and_precision_agree_with_the_got10k_toolkit():
    truth, boxes = noisy_track(np.random.default_rng(0), 300)
    toolkit = object.__new__(ExperimentOTB)  # its constructor would download OTB
    toolkit.nbins_iou, toolkit.nbins_ce = 21, 51
    success, precision = toolkit._calc_curves(*toolkit._calc_metrics(boxes, truth))
    score = metrics.score([run_of(truth, boxes)])
    np.testing.assert_allclose(score.curves["success"], success)
    np.testing.assert_allclose(score.curves["precision"], precision)
    overall = metrics.overall([score])
    assert (overall["auc"], overall["precision"]) == pytest.approx((success.mean(), precision[20]))


def test_ao_and_sr_agree_with_the_got10k_toolkit(tmp_path, monkeypatch):
    rng, tracked = np.random.default_rng(1), []
    for frames in (20, 60):
        name = f"GOT-10k_Val_{frames:06}"
        truth, boxes = noisy_track(rng, frames)
        write_got10k(tmp_path / "data/val" / name, truth, [8, *rng.choice([0, 4, 8], frames - 1)])
        write_rows(tmp_path / f"results/GOT-10k/replay/{name}/{name}_001.txt", boxes)
        write_rows(tmp_path / f"results/GOT-10k/replay/{name}/{name}_time.txt", np.ones(frames))
        tracked.extend(boxes)
    toolkit = ExperimentGOT10k(
        str(tmp_path / "data"), "val", str(tmp_path / "results"), str(tmp_path / "reports")
    )
    monkeypatch.setattr(toolkit, "plot_curves", lambda *_: None)
    theirs = toolkit.report(["replay"])["replay"]["overall"]
    report = evaluate(find_sequences(tmp_path / "data"), {"replay": Replay(tracked)})
    ours = metrics.overall(report.scores["replay"])
    assert (ours["ao"], ours["sr50"], ours["sr75"]) == pytest.approx(
        (theirs["ao"], theirs["sr"], theirs["succ_curve"][75])
    )


def test_long_term_measures_by_hand():
    box, half, nowhere = [0, 0, 10, 10], [0, 0, 10, 5], [np.nan] * 4
    truth = [box, box, box, box, nowhere, nowhere, nowhere]
    boxes = [box, half, box, nowhere, box, box, nowhere]
    run = run_of(truth, boxes, claimed=[True, True, False, False, True, False, False])
    overall = metrics.overall([metrics.score([run])])
    precision, recall = 1.5 / 3, 1.5 / 4
    assert overall["f"] == pytest.approx(2 * precision * recall / (precision + recall))
    assert overall["absent_admitted"] == pytest.approx(2 / 3)
    assert overall["auc"] == pytest.approx((20 + 10 + 20 + 0) / 21 / 4)
    assert overall["precision"] == 3 / 4
    assert overall["normalised_precision"] == 2 / 4  # the half box is a quarter of the height off
    assert overall["update_ms"] == pytest.approx(2)


def test_intervals_hold_the_mean_and_narrow_with_more_sequences():
    rng = np.random.default_rng(2)
    scores = [metrics.score([run_of(*noisy_track(rng, 10))]) for _ in range(80)]
    few, many = (metrics.confidence_intervals(scores[:count])["auc"] for count in (10, 80))
    aucs = [metrics.overall([score])["auc"] for score in scores]
    assert many[0] < np.mean(aucs) < many[1]
    assert np.ptp(many) == pytest.approx(2 * 1.96 * np.std(aucs) / 80**0.5, rel=0.1)
    assert np.ptp(many) < np.ptp(few)


def test_passes_start_only_where_the_target_is_present():
    boxes = np.ones((10, 4))
    boxes[[0, 5, 9]] = np.nan
    assert plan_passes(boxes, 2, True) == [
        range(1, 10),
        range(4, 10),
        range(8, -1, -1),
        range(4, -1, -1),
    ]
    assert len(plan_passes(boxes, 99, False)) == 7


@pytest.fixture
def ramp(tmp_path):
    """Frame n has grey level 20n + 30, and its box starts at x = n."""
    write_video(
        tmp_path / "video.mp4",
        [np.full((48, 64, 3), 20 * n + 30, np.uint8) for n in range(6)],
        rate=10,
    )
    write_rows(tmp_path / "groundtruth.txt", [[n, 0, 9, 9] for n in range(6)])
    return tmp_path


class Reader:
    """Answers with the number of the frame that it sees, and the time."""

    def update(self, frame, timestamp):
        return Result(
            State.TRACKING,
            Box(round((frame.planes[0].mean() - 30) / 20), timestamp - self.start, 9, 9),
            1.0,
        )

    def init(self, frame, box, timestamp):
        self.start = timestamp
        return self.update(frame, timestamp)


def test_every_pass_sees_the_frames_of_its_boxes_and_time_runs_on(ramp):
    runs = run_sequence(find_sequences(ramp)[0], {"reader": Reader()}, starts=2, reverse=True)[
        "reader"
    ]
    assert [run.boxes[:, 0].tolist() for run in runs] == [
        [0, 1, 2, 3, 4, 5],
        [3, 4, 5],
        [5, 4, 3, 2, 1, 0],
        [2, 1, 0],
    ]
    for run in runs:
        np.testing.assert_array_equal(run.boxes[:, 0], run.truth[:, 0])
        np.testing.assert_allclose(np.diff(run.boxes[:, 1]), 0.1)


@pytest.mark.parametrize("boxes", [5, 7])
def test_a_video_of_another_length_than_its_boxes_is_refused(ramp, boxes):
    write_rows(ramp / "groundtruth.txt", [[0, 0, 9, 9]] * boxes)
    with pytest.raises(InputError, match=f"6 frames but {boxes} boxes"):
        run_sequence(find_sequences(ramp)[0], {"reader": Reader()})


@pytest.mark.parametrize("method", METHODS)
def test_a_video_that_changes_size_is_scored_both_ways(opening, tmp_path, method):
    scales = [1] * 4 + [0.5] * 4
    shown = list(zip(opening, scales, strict=False))
    write_rows(tmp_path / "groundtruth.txt", [np.multiply(box, by) for (_, box), by in shown])
    pictures = (cv2.resize(picture, None, fx=by, fy=by) for (picture, _), by in shown)
    stream = b"".join(cv2.imencode(".jpg", picture)[1].tobytes() for picture in pictures)
    (tmp_path / "video.avi").write_bytes(stream)
    ours = {"ours": Tracker(method, "cpu")}
    for run in run_sequence(find_sequences(tmp_path)[0], ours, reverse=True)["ours"]:
        assert metrics.overlaps(run.boxes, run.truth).min() > 0.5


def test_a_refused_start_names_its_sequence(ramp, tracker):
    write_rows(ramp / "groundtruth.txt", [[9000, 0, 9, 9]] * 6)
    with pytest.raises(InputError, match=f"in {ramp.name}, box 9000"):
        run_sequence(find_sequences(ramp)[0], {"ours": tracker})


def test_eval_keeps_its_scores_if_either_way_out_fails(tmp_path):
    sequence = tmp_path / os.fsdecode(b"caf\xe9")  # as an old zip names it
    write_images(tmp_path / "frames", 3)
    (tmp_path / "frames").rename(sequence)
    write_rows(sequence / "groundtruth.txt", [[10, 10, 40, 40]] * 3)
    command = [*COMMAND, "eval", sequence, "--output", tmp_path]
    with open("/dev/full", "w") as full:
        run = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert run.stderr.endswith("free some space, or write elsewhere\n") and run.returncode == 1
    report = tmp_path / "report.json"
    assert json.loads(report.read_text())["trackers"]
    report.unlink()
    report.symlink_to("/dev/full")
    run = subprocess.run(command, capture_output=True, text=True)
    assert "caf?" in run.stdout and f"cannot write {tmp_path} (No space" in run.stderr


def test_eval_prints_a_table_and_writes_the_report_and_plots(clip, opening, tmp_path):
    for name in ("one", "two"):
        write_rows(tmp_path / name / "groundtruth.txt", [box for _, box in opening])
        shutil.copy(clip, tmp_path / name / "video.mp4")
    run = edge_track("eval", tmp_path, "--starts", 2, "--reverse", "--output", tmp_path / "report")
    assert run.returncode == 0, run.stderr
    ours = json.loads((tmp_path / "report/report.json").read_text())["trackers"]["edge-track"]
    assert ours["overall"]["auc"] > 0.7
    assert ours["intervals"]["auc"] == pytest.approx([ours["overall"]["auc"]] * 2)
    assert [sequence["name"] for sequence in ours["sequences"]] == ["one", "two"]
    assert run.stdout.split("overall")[1].split()[0] == f"{ours['overall']['auc']:.3f}"
    for plot in ("success", "precision", "normalised_precision"):
        assert cv2.imread(str(tmp_path / f"report/{plot}.png")).std() > 10


@pytest.mark.parametrize(
    ("absent", "delay", "expected"), [(8, 0, 1), (8, 10, 1), (8, 11, 0), (4, 11, None)]
)
def test_a_return_counts_if_it_is_tracked_within_a_second(absent, delay, expected):
    box = [10, 10, 20, 20]
    truth = [box] * 3 + [[np.nan] * 4] * absent + [box] * 15
    claimed = [True] * 3 + [False] * (absent + delay) + [True] * (15 - delay)
    score = metrics.score([run_of(truth, [box] * len(truth), claimed)])
    assert metrics.overall([score])["refound"] == expected


def test_calibration_error_is_the_gap_between_confidence_and_being_right():
    box, wrong, none = [10, 10, 20, 20], [50, 50, 20, 20], [np.nan] * 4
    score = metrics.score([run_of([box] * 6, [box, box, box, box, wrong, none])])
    assert metrics.calibration_error(score.reliability) == pytest.approx(0.9 - 3 / 4)
