import io
import json
from pathlib import Path

import pytest

from edge_tracker import Action, Box, Result, State
from edge_tracker.cli.summary import Summary
from edge_tracker.video.writers import Row, TextWriter, text_format

ROWS = [
    Row(0, 0.0, Result(State.TRACKING, Box(1.234, 2, 3, 4), 1.0, (Action.SEARCH, Action.STOP))),
    Row(2, 1 / 15, Result(State.LOST, None, 0.0, (Action.REINIT,)), dropped_before=1),
]


def written(name):
    stream = io.StringIO()
    writer = TextWriter(stream, text_format(Path(name)))
    for row in ROWS:
        writer.write(row)
    return stream.getvalue().splitlines()


def test_a_lost_target_is_null_in_json():
    expected = {
        "frame": 2,
        "time": 0.0667,
        "id": 1,
        "state": "lost",
        "box": None,
        "confidence": 0,
        "actions": ["reinit"],
    }
    assert json.loads(written("a.jsonl")[1]) == expected


def test_a_lost_target_has_empty_cells_in_csv():
    assert written("a.CSV")[1:] == [
        "0,0.0,1,tracking,1.23,2,3,4,1.0,search stop",
        "2,0.0667,1,lost,,,,,0.0,reinit",
    ]


def test_txt_keeps_one_line_for_every_frame():
    assert written("a.txt") == ["1.23,2,3,4", "nan,nan,nan,nan", "nan,nan,nan,nan"]


def test_the_summary_counts_and_ranks():
    summary = Summary()
    summary.add(ROWS[0], None)
    for milliseconds in range(1, 101):
        summary.add(ROWS[milliseconds % 4 == 0], milliseconds / 1000)
    text = str(summary)
    assert "101 frames" in text and "25 dropped; 76 tracking, 0 coasting, 25 lost" in text
    assert "expert on 25%" in text
    for percent in (50, 95, 99):
        assert float(text.split(f"p{percent} ")[1].split()[0]) == pytest.approx(percent, rel=0.01)
