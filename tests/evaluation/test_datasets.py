import shutil

import numpy as np
import pytest

from edge_tracker import InputError
from edge_tracker.evaluation.datasets import find_sequences
from tests.evaluation.layouts import write_got10k, write_images, write_rows

BOXES = np.array([[11.0, 21, 30, 40]] * 4)
FROM_ZERO = [10, 20, 30, 40]


def spans(sequences):
    return {
        s.name: (int(s.recording.images[0].stem), int(s.recording.images[-1].stem))
        for s in sequences
    }


def absent_frames(sequence):
    return np.flatnonzero(np.isnan(sequence.boxes[:, 0])).tolist()


def test_otb_counts_from_one_and_has_its_exceptions(tmp_path):
    write_images(tmp_path / "David/img", 303)
    write_rows(tmp_path / "David/groundtruth_rect.txt", BOXES)
    write_images(tmp_path / "Human4/img", 4)
    (tmp_path / "Human4/groundtruth_rect.1.txt").touch()
    write_rows(tmp_path / "Human4/groundtruth_rect.2.txt", BOXES)
    sequences = find_sequences(tmp_path)
    assert spans(sequences) == {"David": (300, 303), "Human4.2": (1, 4)}
    assert [sequence.boxes[0].tolist() for sequence in sequences] == [FROM_ZERO] * 2


@pytest.mark.parametrize("separator", [",", "\t"])
def test_tinytlp_has_otbs_file_name_but_counts_from_zero(tmp_path, separator):
    write_images(tmp_path / "img", 2)
    rows = [[1, *FROM_ZERO, 0], [2, *FROM_ZERO, 0]]
    np.savetxt(tmp_path / "groundtruth_rect.txt", rows, "%g", separator, header="a drone")
    assert find_sequences(tmp_path)[0].boxes[0].tolist() == FROM_ZERO


def test_a_folder_as_a_mac_and_a_spreadsheet_leave_it(clip, tmp_path):
    shutil.copy(clip, tmp_path / "IMG_1.MOV")
    (tmp_path / "._IMG_1.MOV").write_bytes(b"\0\5\26\7")
    (tmp_path / "GroundTruth.csv").write_text("x;y;w;h\r\n10,5;20;30;40\r\n", "utf-8-sig")
    (sequence,) = find_sequences(tmp_path)
    assert sequence.recording.path.name == "IMG_1.MOV"
    assert sequence.boxes.tolist() == [[10.5, 20, 30, 40]]
    write_rows(tmp_path / "groundtruth.txt", BOXES)
    with pytest.raises(InputError, match=r"both GroundTruth\.csv and groundtruth\.txt"):
        find_sequences(tmp_path)


def test_uav123_shares_folders_between_sequences(tmp_path):
    write_images(tmp_path / "data_seq/UAV123_10fps/group1", 7, digits=6)
    write_images(tmp_path / "data_seq/UAV123_10fps/car1_s", 4, digits=6)
    for name in ("group1_1", "group1_2", "car1_s", "att/car1_s"):
        write_rows(tmp_path / f"anno/UAV123_10fps/{name}.txt", [*BOXES[:3], [np.nan] * 4])
    with pytest.raises(InputError, match=r"configSeqs\.m"):
        find_sequences(tmp_path)
    (tmp_path / "configSeqs.m").write_text(
        "{struct('name','group1_1','path','.\\group1\\','startFrame',1,'endFrame',4,'nz',6),...\n"
        "struct('name','group1_2','path','.\\group1\\','startFrame',4,'endFrame',7,'nz',6)};\n"
    )
    sequences = find_sequences(tmp_path)
    assert spans(sequences) == {"car1_s": (1, 4), "group1_1": (1, 4), "group1_2": (4, 7)}
    last = sequences[-1]
    assert (last.boxes[0].tolist(), absent_frames(last), last.recording.frames_per_second) == (
        FROM_ZERO,
        [3],
        10,
    )


def test_lasot_lists_absences_apart(tmp_path):
    folder = tmp_path / "cat/cat-3"
    write_images(folder / "img", 4, digits=8)
    write_rows(folder / "groundtruth.txt", BOXES)
    write_rows(folder / "full_occlusion.txt", [[0, 1, 0, 0]])
    write_rows(folder / "out_of_view.txt", [[0, 0, 0, 1]])
    (sequence,) = find_sequences(tmp_path)
    assert (sequence.name, absent_frames(sequence)) == ("cat-3", [1, 3])


def test_got10k_is_scored_where_any_of_the_target_shows(tmp_path):
    write_got10k(tmp_path / "val/GOT-10k_Val_000001", BOXES, [8, 0, 1, 8])
    (sequence,) = find_sequences(tmp_path)
    assert (absent_frames(sequence), sequence.clip_to_frame) == ([1], True)


@pytest.mark.parametrize("images", ["color", "."])
def test_vot_polygons_become_their_bounds(tmp_path, images):
    write_images(tmp_path / "car1" / images, 2, digits=8)
    write_rows(tmp_path / "car1/groundtruth.txt", [[10, 30, 20, 20, 40, 50, 30, 60]] * 2)
    assert find_sequences(tmp_path)[0].boxes.tolist() == [FROM_ZERO] * 2


@pytest.mark.parametrize(
    ("images", "boxes", "cause"),
    [
        (5, BOXES, "5 frames but 4 boxes"),
        (0, BOXES, "which frames"),
        (4, BOXES * 0, "no frame with the target"),
        (4, None, "no sequences"),
    ],
)
def test_a_sequence_that_cannot_be_scored_is_refused(tmp_path, images, boxes, cause):
    write_images(tmp_path / "one/img", images)
    if boxes is not None:
        write_rows(tmp_path / "one/groundtruth.txt", boxes)
    with pytest.raises(InputError, match=cause):
        find_sequences(tmp_path)
