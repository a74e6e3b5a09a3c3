import json
import shutil

import cv2
import numpy as np
import pytest
from got10k.utils.metrics import poly_iou

from edge_tracker import Box, InputError, Result, State
from edge_tracker.cli.main import main
from edge_tracker.evaluation import vot_metrics
from edge_tracker.evaluation.datasets import find_sequences
from edge_tracker.evaluation.polygons import corners_of, polygon_overlap
from edge_tracker.evaluation.vot_protocol import Fragment, ResetRun, run_with_resets
from edge_tracker.evaluation.vot_report import VotReport
from tests.evaluation.layouts import write_images, write_rows
from tests.helpers import edge_track

SIZE = (160, 120)
TARGET, HALF, BESIDE = Box(10, 20, 40, 40), Box(10, 20, 40, 20), Box(50, 20, 40, 40)
DIAMOND = [30, 20, 50, 40, 30, 60, 10, 40]  # fills half of TARGET


class Scripted:
    """Answers TARGET, except in the frames that its script names."""

    def __init__(self, script):
        self.script, self.starts = script, []

    def init(self, frame, box, timestamp):
        self.starts.append(round(timestamp * 30))
        return Result(State.TRACKING, box, 1.0)

    def update(self, frame, timestamp):
        box = self.script.get(round(timestamp * 30), TARGET)
        return Result(State.TRACKING if box else State.LOST, box, 1.0)


def run_script(folder, truth, script):
    write_images(folder / "color", len(truth), digits=8)
    write_rows(folder / "groundtruth.txt", truth)
    tracker = Scripted(script)
    return run_with_resets(find_sequences(folder)[0], tracker), tracker.starts


def assert_overlaps_match_the_toolkit(boxes, polygons):
    ours = [polygon_overlap(Box(*b), p, *SIZE) for b, p in zip(boxes, polygons, strict=True)]
    theirs = poly_iou(boxes, polygons.reshape(-1, 8), SIZE)
    np.testing.assert_allclose(ours, theirs, atol=1e-3)
    np.testing.assert_array_equal(np.equal(ours, 0), theirs == 0)
    assert 0.1 < np.mean(theirs > 0) < 0.9


def test_overlap_with_rotated_rectangles_agrees_with_the_got10k_toolkit():
    rng = np.random.default_rng(0)
    boxes = rng.uniform((-30, -30, 5, 5), (150, 110, 90, 90), (500, 4))
    shapes = rng.uniform((-10, -10, 5, 5, 0), (170, 130, 150, 150, 180), (500, 5))
    polygons = np.array([cv2.boxPoints(((x, y), (w, h), a)) for x, y, w, h, a in shapes], float)
    polygons[::2] = polygons[::2, ::-1]  # either way round
    assert_overlaps_match_the_toolkit(boxes, polygons)


def test_overlap_where_edges_and_corners_coincide_agrees_with_the_got10k_toolkit():
    boxes, others = 40.0 * np.random.default_rng(1).integers((-1, -1, 1, 1), 4, (2, 1000, 4))
    polygons = np.array([corners_of(box) for box in others])
    polygons[::2] = (polygons[::2] + np.roll(polygons[::2], 1, 1)) / 2  # diamonds
    assert_overlaps_match_the_toolkit(boxes, polygons)


def test_overlap_where_edges_all_but_coincide():
    polygon = np.array([(667, 676.0001), (738.9999, 676), (739, 879.0001), (667.0001, 879.0002)])
    assert polygon_overlap(Box(667, 676, 72, 203), polygon, 1920, 1080) == pytest.approx(1)


def test_overlap_is_with_the_polygon_and_not_its_bounds(tmp_path):
    in_the_corner = Box(10, 20, 5, 5)
    run, _ = run_script(tmp_path, [DIAMOND] * 4, {3: in_the_corner})
    assert run.fragments == [Fragment([0.5, 0.5], failed=True)]


def test_a_failure_restarts_five_frames_later_or_when_the_target_is_back(tmp_path):
    truth = np.array([TARGET] * 24, float)
    truth[[0, 10, 17]] = np.nan
    truth[18] = [200, 20, 40, 40]  # outside the frame
    run, starts = run_script(tmp_path, truth, {3: BESIDE, 10: None, 11: HALF, 12: None})
    assert starts == [1, 8, 19]
    np.testing.assert_equal(
        [(fragment.overlaps, fragment.failed) for fragment in run.fragments],
        [([1], True), ([1, np.nan, 0.5], True), ([1] * 4, False)],
    )


def test_accuracy_and_robustness_by_hand(tmp_path):
    # Starts at 0 and 18, so frames 10 to 12, 28 and 29 count.
    script = {9: HALF, 10: HALF, 13: None, 27: HALF}
    failing, _ = run_script(tmp_path / "failing", [TARGET] * 30, script)
    steady, _ = run_script(tmp_path / "steady", [DIAMOND] * 20, {})
    brief, _ = run_script(tmp_path / "brief", [TARGET] * 10, {9: None})
    assert vot_metrics.overall([failing])["accuracy"] == pytest.approx(4.5 / 5)
    assert vot_metrics.overall([brief])["accuracy"] is None
    overall = vot_metrics.overall([failing, steady, brief])
    assert overall["accuracy"] == pytest.approx((0.9 * 30 + 0.5 * 20) / 50)
    assert overall["failures"] == 2
    assert overall["failures_per_100_frames"] == pytest.approx(100 * 2 / 60)


def test_a_target_that_is_never_inside_the_frame_is_refused(tmp_path):
    with pytest.raises(InputError, match="no box inside its frames"):
        run_script(tmp_path, [[0.5, 0.5, 0.1, 0.1]] * 2, {})


def report_by_hand(eao_range):
    runs = [
        ResetRun(11, 11, [Fragment([0.8, 0.4], failed=True), Fragment([0.6, 0.6])]),
        ResetRun(6, 5, [Fragment([1.0, np.nan, 0.5, 0.6, 0.3])]),
    ]
    return VotReport("scripted", ["failing", "steady"], runs, eao_range)


# Three fragments reach length 2. The short unfinished one then drops out, and after length 4 the
# other does. The failed one stays, padded with zeros.
CURVE = [2.4 / 3, 3.9 / 6, (1.2 + 2.1) / 6, (1.2 + 2.4) / 8, *(1.2 / n for n in range(5, 11))]


@pytest.mark.parametrize(
    ("eao_range", "eao", "covered", "note"),
    [
        ((2, 4), (0.65 + 0.55 + 0.45) / 3, [2, 4], "EAO is over lengths 2-4"),
        ((9, 20), (1.2 / 9 + 1.2 / 10) / 2, [9, 10], "EAO is over lengths 9-10 only: no sequence"),
        ((11, 20), None, None, "no EAO: no sequence runs more than 10 frames"),
    ],
)
def test_eao_by_hand_over_as_much_of_the_interval_as_there_is(
    tmp_path, eao_range, eao, covered, note
):
    report = report_by_hand(eao_range)
    assert report.table().splitlines()[-1].startswith(note)
    report.save(tmp_path)
    saved = json.loads((tmp_path / "report.json").read_text())
    assert saved["eao_range_covered"] == covered
    assert saved["trackers"]["scripted"]["expected_overlaps"] == pytest.approx(CURVE)
    assert saved["trackers"]["scripted"]["overall"]["eao"] == pytest.approx(eao)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--protocol vot --starts 2", "--starts does not apply to --protocol vot"),
        ("--protocol vot --reverse", "--reverse does not apply to --protocol vot"),
        ("--protocol got10k-submission --starts 2", "--starts does not apply"),
        ("--eao-range 1-5", "use --protocol vot"),
        ("--protocol vot --eao-range 9-5", "like 46-291"),
        ("--protocol vot --eao-range 0-5", "like 46-291"),
        ("--protocol vot --eao-range 100", "like 46-291"),
    ],
)
def test_options_that_cannot_apply_are_refused_in_one_line(tmp_path, capsys, arguments, cause):
    with pytest.raises(SystemExit, match="2"):
        main(["eval", str(tmp_path), *arguments.split()])
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_eval_prints_vots_table_and_writes_the_report_and_plot(clip, opening, tmp_path):
    write_rows(tmp_path / "car/groundtruth.txt", [corners_of(box).ravel() for _, box in opening])
    shutil.copy(clip, tmp_path / "car/video.mp4")
    options = "--protocol", "vot", "--eao-range", "5-20", "--output", tmp_path / "report"
    run = edge_track("eval", tmp_path, *options)
    assert run.returncode == 0, run.stderr
    saved = json.loads((tmp_path / "report/report.json").read_text())
    assert (saved["protocol"], saved["eao_range"]) == ("vot", [5, 20])
    ours = saved["trackers"]["edge-track"]["overall"]
    assert min(ours["accuracy"], ours["eao"]) > 0.6
    printed = run.stdout.split("overall")[1].split()[:4]
    assert printed == [f"{ours['accuracy']:.3f}", "0", "0.000", f"{ours['eao']:.3f}"]
    assert cv2.imread(str(tmp_path / "report/expected_overlap.png")).std() > 10
