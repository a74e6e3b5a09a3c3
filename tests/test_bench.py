import pytest

from edge_tracker.cli.main import main
from edge_tracker.evaluation.latency import WARM_UP_FRAMES
from tests.helpers import box_option, write_video


def rows_of(text):
    table = text.split("max\n")[1].splitlines()
    cells = (line.rsplit(maxsplit=6) for line in table if "cost" not in line)
    return {name.strip(): list(map(float, numbers)) for name, *numbers in cells}


def test_the_stages_add_up_to_the_update(capsys):
    options = ["--backend", "cpu", "--size", "960x540", "--frames", "30", "--targets", "3"]
    assert main(["bench", *options]) == 0
    text = capsys.readouterr().out
    rows = rows_of(text)
    assert "960x540" in text and "3 targets cost" in text
    assert rows.pop("update, 3 targets")[0] == 30
    frames, mean_ms, *percentiles_ms = rows.pop("update")
    assert percentiles_ms == sorted(percentiles_ms)
    assert frames == rows.pop("easy")[0] + rows.pop("with the expert")[0] == 30
    assert {"agents", "expert", "memory", "anchor", "all else"} <= set(rows)
    assert rows["all else"][2] > 0
    total_ms = sum(count * mean for count, mean, *_ in rows.values())
    assert total_ms == pytest.approx(frames * mean_ms, abs=0.1)


def test_a_users_video_is_timed_to_its_end(clip, opening, capsys):
    assert main(["bench", "--input", str(clip), "--box", box_option(opening[0][1])]) == 0
    assert rows_of(capsys.readouterr().out)["update"][0] == len(opening) - WARM_UP_FRAMES


def test_a_video_with_nothing_after_the_warm_up_is_refused(opening, tmp_path, capsys):
    short = write_video(tmp_path / "short.mp4", [picture for picture, _ in opening[:5]])
    assert main(["bench", "--input", str(short), "--box", "9,9,40,40"]) == 1
    assert "too short" in capsys.readouterr().err
