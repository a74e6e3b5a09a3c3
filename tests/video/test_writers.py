import json
import re

import numpy as np
import pytest

from edge_tracker import Action, Box, Frame, InputError, Result, State
from edge_tracker.cli.summary import Summary
from edge_tracker.control.link import Moment
from edge_tracker.video.writers import writer_for

SEEN = Result(
    State.TRACKING, Box(1.234, 2, 3, 4), 1.0, (Action.SEARCH, Action.STOP), (Box(1, 2, 1, 1.005),)
)
LOST = Result(State.LOST, None, 0.0, (Action.REINIT,))
ABSENT = "nan,nan,nan,nan"
# Frame 1 is dropped. Target 2 is picked late, and target 1 is dropped.
FRAMES = {0: {1: SEEN}, 2: {1: LOST, 2: SEEN}, 3: {2: SEEN}, 4: {}}


def write(path):
    writer = writer_for(path)(path)
    for number, results in FRAMES.items():
        writer.write(number, number / 30, results)
    writer.close()
    return path


def lines(path):
    return path.read_text().splitlines()


def test_json_has_a_line_for_each_target_and_frame(tmp_path):
    seen, lost, *later = map(json.loads, lines(write(tmp_path / "a.jsonl")))
    assert seen["parts"] == [[1, 2, 1, 1]]
    assert lost == {
        "frame": 2,
        "time": 0.0667,
        "id": 1,
        "state": "lost",
        "box": None,
        "confidence": 0,
        "actions": ["reinit"],
        "parts": [],
    }
    assert [(line["frame"], line["id"]) for line in later] == [(2, 2), (3, 2)]


def test_a_lost_target_has_empty_cells_in_csv(tmp_path):
    assert lines(write(tmp_path / "a.CSV"))[1:4] == [
        "0,0.0,1,tracking,1.23,2.0,3.0,4.0,1.0,search stop",
        "2,0.0667,1,lost,,,,,0.0,reinit",
        "2,0.0667,2,tracking,1.23,2.0,3.0,4.0,1.0,search stop",
    ]


def test_a_txt_file_holds_one_target_with_a_line_for_every_frame(tmp_path, caplog):
    box = "1.23,2.0,3.0,4.0"
    write(tmp_path / "{id}.txt")
    assert lines(tmp_path / "1.txt") == [box, ABSENT, ABSENT]
    assert lines(tmp_path / "2.txt") == [ABSENT, ABSENT, box, box]
    assert not caplog.text
    assert lines(write(tmp_path / "a.txt")) == lines(tmp_path / "1.txt")
    assert caplog.text.count("target 1 only") == 1
    with pytest.raises(InputError, match=re.escape("a-{id}.txt")):
        writer_for(tmp_path / "a.txt", target_count=2)


def test_the_summary_counts_and_ranks(tracker):
    summary, frame, number = Summary(tracker), Frame(np.zeros((8, 8), np.uint8)), 0
    summary.add(Moment(frame, 0, 0.0, {1: SEEN}, 9.0, 30, tracker.sample))
    for milliseconds in range(1, 101):
        result, step = (SEEN, 1) if milliseconds % 4 else (LOST, 2)
        number += step
        summary.add(
            Moment(frame, number, 0.0, {1: result}, milliseconds / 1000, 30, tracker.sample)
        )
    text = str(summary)
    assert "101 frames" in text and "25 dropped; 76 tracking, 0 coasting, 25 lost" in text
    assert "expert on 25%" in text
    assert "system memory; 0 bytes a frame" in text
    for percent in (50, 95, 99):
        assert float(text.split(f"p{percent} ")[1].split()[0]) == pytest.approx(percent, rel=0.01)
