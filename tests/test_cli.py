import csv
import os
import re
import shutil
import signal
import subprocess

import cv2
import numpy as np
import pytest

from edge_tracker.cli import options
from edge_tracker.cli.track import make_parser
from edge_tracker.video.source import without_passwords
from tests.helpers import (
    COMMAND,
    box_option,
    edge_track,
    json_lines,
    read_video,
    smooth_picture,
    worst_iou,
    write_video,
)
from tests.running import frame_times

ENDLESS = "videotestsrc is-live=true pattern=ball ! video/x-raw,width=320,height=240"


def test_a_file_gives_every_frame_in_every_output(clip, opening, tmp_path):
    outputs = [
        part
        for suffix in ("jsonl", "csv", "txt")
        for part in ("--output", tmp_path / f"a b.{suffix}")
    ]
    run = edge_track(
        "--input",
        clip,
        "--box",
        box_option(opening[0][1]),
        *outputs,
        "--record",
        tmp_path / "a.mp4",
    )
    assert run.returncode == 0, run.stderr
    lines = json_lines(run.stdout)
    assert list(lines[0]) == [
        "frame",
        "time",
        "id",
        "state",
        "box",
        "confidence",
        "actions",
        "parts",
    ]
    assert [line["frame"] for line in lines] == list(range(30))
    np.testing.assert_allclose([line["time"] for line in lines], np.arange(30) / 30, atol=1e-3)
    boxes = [line["box"] for line in lines]
    assert worst_iou(boxes, opening) > 0.65

    assert (tmp_path / "a b.jsonl").read_text() == run.stdout
    assert np.loadtxt(tmp_path / "a b.txt", delimiter=",").tolist() == boxes
    rows = list(csv.DictReader((tmp_path / "a b.csv").read_text().splitlines()))
    assert [[float(row[key]) for key in "xywh"] for row in rows] == boxes
    assert [row["actions"].split() for row in rows] == [line["actions"] for line in lines]

    recorded = read_video(tmp_path / "a.mp4")
    assert len(recorded) == 30
    x, y, w, _ = map(round, boxes[-1])
    place = y, x + w // 2
    assert int(recorded[-1][place][1]) > int(opening[-1][0][place][1]) + 40, "the box is drawn"
    assert re.search(
        r"backend: \w+.*30 frames .* fps, 0 dropped.*p50 .*p99 .*expert on \d+%",
        run.stderr,
        re.DOTALL,
    )


def test_a_file_shows_a_progress_bar_on_a_terminal(clip):
    reader, terminal = os.openpty()
    subprocess.run(["stty", "cols", "80", "rows", "24"], stdin=terminal, check=True)
    subprocess.run(
        [*COMMAND, "--input", clip, "--box", "9,9,40,40"],
        stdout=subprocess.DEVNULL,
        stderr=terminal,
        check=True,
    )
    assert b"/30 [" in os.read(reader, 10_000)
    os.close(reader)
    os.close(terminal)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_every_file_whole(tmp_path, number):
    files = [
        "--output",
        tmp_path / "a.jsonl",
        "--output",
        tmp_path / "a.txt",
        "--record",
        tmp_path / "a.mp4",
    ]
    command = [*COMMAND, "--camera", ENDLESS, "--box", "140,100,40,40", *files]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        printed = "".join(process.stdout.readline() for _ in range(12))
        process.send_signal(number)
        printed += process.stdout.read()
        messages = process.stderr.read()
    assert process.returncode == 128 + number
    assert "Traceback" not in messages and "latency" in messages
    assert (tmp_path / "a.jsonl").read_text() == printed
    frames = json_lines(printed)[-1]["frame"] + 1
    assert frame_times(tmp_path / "a.mp4")[-1] == pytest.approx((frames - 1) / 30, abs=0.2)
    assert len(np.loadtxt(tmp_path / "a.txt", delimiter=",")) == frames


def test_what_an_element_prints_stays_out_of_the_results():
    chatty = "videotestsrc num-buffers=3 ! video/x-raw,width=32,height=32 ! identity dump=true"
    run = edge_track("--input", chatty, "--box", "8,8,16,16")
    assert [line["frame"] for line in json_lines(run.stdout)] == [0, 1, 2]
    assert "00000010" in run.stderr


def test_a_closed_pipe_ends_the_run_quietly(tmp_path):
    command = [
        *COMMAND,
        "--camera",
        ENDLESS,
        "--box",
        "140,100,40,40",
        "--record",
        tmp_path / "a.mp4",
    ]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        process.stdout.readline()
        process.stdout.close()
        assert "Error" not in process.stderr.read()
    assert process.returncode == 141
    assert read_video(tmp_path / "a.mp4")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--camera /dev/video99", "camera /dev/video99 does not exist"),
        ("--camera /dev/null --box 1,1,9,9", "/dev/null is not a camera"),
        ("--camera csi://front --box 1,1,9,9", "write csi://0"),
        ("--camera 0", "write /dev/video0"),
        ("--input missing.mp4 --box 1,1,9,9", "missing.mp4 does not exist"),
        ("--input file:///clip.mp4", "'urisourcebin uri=file:///clip.mp4'"),
        ("--input broken.mp4 --box 1,1,9,9", "cannot read broken.mp4"),
        ("--input boxes.txt --box 1,1,9,9", "cannot read boxes.txt"),
        ("--input empty --box 1,1,9,9", "holds no images"),
        ("--input clip.mp4", "give --box"),
        ("--input clip.mp4 --box 2000,1,9,9", "outside the 960x540 frame"),
        ("--input clip.mp4 --box 1,1,0,9", "under a pixel"),
        ("--input clip.mp4 --box nan,1,9,9", "not finite"),
        ("--input clip.mp4 --box 1,1,9", "not four numbers"),
        ("--input clip.mp4 --box 1,1,9,9 --size 640x480", "--size does not apply"),
        ("--input clip.mp4 --box 1,1,9,9 --record ./clip.mp4", "overwrite the input"),
        ("--input clip.mp4 --box 1,1,9,9 --record link.mp4", "overwrite the input"),
        ("--input clip.mp4 --box 1,1,9,9 --output a.xls", ".jsonl, .csv, .txt"),
        ("--input clip.mp4 --box 1,1,9,9 --output nowhere/a.csv", "create the folder"),
        ("--input clip.mp4 --box 1,1,9,9 --output ./kept.csv", "named twice"),
        ("--input clip.mp4 --box 1,1,9,9 --box 2000,1,9,9", "outside the 960x540 frame"),
        ("--input clip.mp4 --box 1,1,9,9 --box 9,9,9,9 --output a.txt", "a-{id}.txt"),
        ("--input clip.mp4 --live --page 70000", "not an address"),
        ("--input clip.mp4 --live --page-token short", "12 or more"),
        ("--input clip.mp4 --live --gimbal", "--gimbal needs --mavlink and --fov"),
        ("--box 1,1,9,9", "give a source"),
        ("--config /dev/zero", "over a megabyte"),
        ("--config nowhere.toml", "cannot read nowhere.toml"),
        ("--input clip.mp4 --box 1,1,9,9 --models empty", "manifest.json"),
    ],
)
def test_bad_input_gives_one_line_and_loses_nothing(clip, tmp_path, arguments, cause):
    shutil.copy(clip, tmp_path)
    (tmp_path / "link.mp4").symlink_to("clip.mp4")
    (tmp_path / "broken.mp4").write_bytes(clip.read_bytes()[:5000])
    (tmp_path / "boxes.txt").write_text("10,20,30,40\n" * 2000)
    (tmp_path / "empty").mkdir()
    (tmp_path / "kept.csv").write_text("earlier results")
    run = edge_track(*arguments.split(), "--output", "kept.csv", cwd=tmp_path)
    assert run.returncode in (1, 2)
    assert run.stdout == ""
    assert len(run.stderr.splitlines()) == 1 and cause in run.stderr
    assert (tmp_path / "kept.csv").read_text() == "earlier results"
    assert (tmp_path / "clip.mp4").read_bytes() == clip.read_bytes()


def test_an_image_of_the_input_is_not_overwritten(opening, tmp_path):
    cv2.imwrite(str(image := tmp_path / "0.png"), opening[0][0])
    run = edge_track("--input", tmp_path, "--box", "9,9,40,40", "--draw-graph", image)
    assert "overwrite the input" in run.stderr
    np.testing.assert_array_equal(cv2.imread(str(image)), opening[0][0])


def test_a_pipe_is_read_by_the_pipeline_that_its_refusal_names(opening, tmp_path):
    video = write_video(tmp_path / "a.mkv", [picture for picture, _ in opening[:4]]).read_bytes()
    command = [*COMMAND, "--box", "9,9,40,40", "--input"]
    refused = subprocess.run([*command, "/dev/stdin"], input=video, capture_output=True)
    pipeline = refused.stderr.decode().split("'")[1]
    run = subprocess.run([*command, pipeline], input=video, capture_output=True)
    assert len(json_lines(run.stdout)) == 4


def test_a_pipelines_own_file_is_not_overwritten(clip, tmp_path):
    copy = shutil.copy(clip, tmp_path / "my clip.mp4")
    run = edge_track("--input", f'filesrc location="{copy}"', "--box", "1,1,9,9", "--record", copy)
    assert "overwrite the input" in run.stderr
    assert copy.read_bytes() == clip.read_bytes()


@pytest.mark.parametrize(("option", "name"), [("--output", "full.csv"), ("--record", "full.mp4")])
def test_a_full_disk_is_one_line_that_names_the_file(clip, tmp_path, option, name):
    (tmp_path / name).symlink_to("/dev/full")
    run = edge_track("--input", clip, "--box", "9,9,40,40", option, tmp_path / name)
    assert run.returncode == 1
    assert len(run.stderr.splitlines()) == 1 and f"{name} (No space left" in run.stderr


def test_each_box_is_a_target_in_every_output(clip, opening, tmp_path):
    boxes = "--box", box_option(opening[0][1]), "--box", "600,100,80,80"
    files = "--output", "{id}.txt", "--record", "{time}.mkv"
    run = edge_track("--input", clip, *boxes, *files, cwd=tmp_path)
    lines = json_lines(run.stdout)
    assert [(line["frame"], line["id"]) for line in lines] == [
        (frame, id) for frame in range(30) for id in (1, 2)
    ]
    assert worst_iou([line["box"] for line in lines[::2]], opening) > 0.65
    (video,) = tmp_path.glob("20??????-??????.mkv")
    recorded = read_video(video)
    assert len(recorded) == 30
    for id in (1, 2):
        own = [line["box"] for line in lines if line["id"] == id]
        assert np.loadtxt(tmp_path / f"{id}.txt", delimiter=",").tolist() == own
        x, y, w, h = map(round, own[0])
        blue, green, red = recorded[0][y + h, x + w // 2].tolist()
        assert green > max(blue, red) + 50, "the box is drawn"


def test_thermal_frames_are_recorded_with_contrast_before_any_target(tmp_path):
    for number in range(3):
        cv2.imwrite(str(tmp_path / f"{number}.png"), smooth_picture()[..., 0] + np.uint16(8000))
    run = edge_track("--input", tmp_path, "--live", "--page", 0, "--record", tmp_path / "a.mp4")
    assert (run.returncode, run.stdout) == (0, "")
    assert min(np.ptp(picture) for picture in read_video(tmp_path / "a.mp4")) > 150


def test_a_box_may_start_outside_the_frame(clip):
    run = edge_track("--input", clip, "--box", "-5,-6,40,40")
    assert json_lines(run.stdout)[0]["box"] == [0, 0, 35, 34]


@pytest.mark.parametrize(
    "typed",
    ["1.5,2,30,40", " 1.5, 2, 30, 40 ", "[1.5 2 30 40]", "(1,5; 2; 30; 40)", "1.5\t2\t30\t40"],
)
def test_a_box_is_read_as_people_type_it(typed):
    assert options.box(typed) == (1.5, 2, 30, 40)


@pytest.mark.parametrize("typed", ["-1.5 2 30 40", "-1.5, 2, 30, 40", "[ -1.5, 2, 30, 40]"])
def test_a_box_with_spaces_needs_no_quotes(typed):
    parsed = make_parser().parse_args(f"--box {typed} --threads 2 --box 1 2 3 4".split())
    assert (parsed.box, parsed.threads) == ([(-1.5, 2, 30, 40), (1, 2, 3, 4)], 2)


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("rtsp://me:s3 c/r#@t@camera/a", "rtsp://***@camera/a"),
        ("rtsp:/me:s3cret@camera/a", "rtsp:/***@camera/a"),
        ("'me:s3cret@camera'", "'***@camera'"),
        ('rtspsrc user-pw="s3 cret" latency=0', "rtspsrc user-pw=*** latency=0"),
        ("rtp://@:5600", "rtp://@:5600"),
        ("no file: clip@2x.mp4", "no file: clip@2x.mp4"),
    ],
)
def test_a_password_is_hidden_however_its_url_is_typed(typed, shown):
    assert without_passwords(typed) == shown


@pytest.mark.parametrize("has_gstreamer", [True, False])
def test_the_demo_tracks_and_leaves_a_video(scene, tmp_path, has_gstreamer):
    if not has_gstreamer:
        (tmp_path / "gi.py").write_text("raise ImportError")
    run = edge_track("demo", "--output", "demo.jsonl", cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    assert ("read as a file" in run.stderr) != has_gstreamer
    lines = json_lines((tmp_path / "demo.jsonl").read_text())
    assert "coasting" in {line["state"] for line in lines}
    assert worst_iou([line["box"] for line in lines[-60:]], scene[-60:]) > 0.6
    assert cv2.VideoCapture(str(tmp_path / "edge-track-demo.mp4")).get(
        cv2.CAP_PROP_FRAME_COUNT
    ) == len(scene)
