import shutil
import zipfile

import numpy as np
import pytest
from got10k.experiments import ExperimentGOT10k

from edge_tracker import Box, InputError, Result, State
from edge_tracker.evaluation.datasets import read_got10k_split
from edge_tracker.evaluation.submission import write_submission
from tests.evaluation.layouts import write_got10k, write_images, write_rows
from tests.helpers import edge_track

TARGET, HALF = Box(10, 20, 40, 40), Box(10, 20, 40, 20)
NAME = "GOT-10k_Test_000001"


class LosesTheTarget:
    def init(self, frame, box, timestamp):
        self.boxes = iter([None, HALF, None, None])
        return Result(State.TRACKING, box, 1.0)

    def update(self, frame, timestamp):
        box = next(self.boxes)
        return Result(State.TRACKING if box else State.LOST, box, 1.0)


@pytest.fixture
def split(tmp_path):
    write_images(tmp_path / "test" / NAME, 3, digits=8)
    write_rows(tmp_path / "test" / NAME / "groundtruth.txt", [TARGET])
    (tmp_path / "test/list.txt").write_text(NAME + "\n")
    return tmp_path / "test"


def test_the_got10k_toolkit_scores_the_zip_and_lost_frames_hold_the_last_box(tmp_path, monkeypatch):
    for name, frames in (("GOT-10k_Val_000001", 5), ("GOT-10k_Val_000002", 3)):
        write_got10k(tmp_path / "val" / name, [TARGET] * frames, [8] * frames)
    path = write_submission(read_got10k_split(tmp_path / "val"), LosesTheTarget(), tmp_path)
    shutil.unpack_archive(path, tmp_path / "results/GOT-10k/ours")
    toolkit = ExperimentGOT10k(
        str(tmp_path), "val", str(tmp_path / "results"), str(tmp_path / "reports")
    )
    monkeypatch.setattr(toolkit, "plot_curves", lambda *_: None)
    theirs = toolkit.report(["ours"])["ours"]["overall"]
    assert theirs["ao"] == pytest.approx(np.mean([1, 0.5, 0.5, 0.5, 1, 0.5]))
    assert theirs["speed_fps"] > 0


def test_the_test_split_plays_at_ten_frames_a_second(split):
    assert read_got10k_split(split)[0].recording.frames_per_second == 10


def test_eval_writes_a_box_and_a_time_for_every_frame(split, tmp_path):
    run = edge_track("eval", split, "--protocol", "got10k-submission", "--output", tmp_path / "out")
    assert run.returncode == 0, run.stderr
    with zipfile.ZipFile(tmp_path / "out/got10k-submission.zip") as archive:
        assert archive.namelist() == [f"{NAME}/{NAME}_001.txt", f"{NAME}/{NAME}_time.txt"]
        boxes, seconds = (np.loadtxt(archive.open(n), delimiter=",") for n in archive.namelist())
    assert (boxes.shape, seconds.shape, tuple(boxes[0])) == ((3, 4), (3,), TARGET)
    assert np.isfinite(boxes).all() and (seconds > 0).all()


def test_scoring_the_test_split_names_the_cure(split, tmp_path):
    run = edge_track("eval", split, "--output", tmp_path / "out")
    (line,) = run.stderr.splitlines()
    assert run.returncode == 1 and "--protocol got10k-submission" in line


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("list.txt", "", "give one split"),
        ("list.txt", f"{NAME}\nGOT-10k_Test_000002\n", "000002 is in list.txt but lacks"),
        (f"{NAME}/groundtruth.txt", "", "no box for the first frame"),
        (f"{NAME}/groundtruth.txt", "0,0,0,0\n1,2,3,4\n", "no box for the first frame"),
    ],
)
def test_an_incomplete_split_is_refused_before_any_tracking(split, file, text, cause):
    (split / file).write_text(text)
    with pytest.raises(InputError, match=cause):
        read_got10k_split(split)
