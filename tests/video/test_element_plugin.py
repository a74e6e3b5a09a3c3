"""`edge-track env`, GStreamer's own tools, and the launch lines in pipelines/."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import av
import cv2
import pytest

import edge_tracker
from tests.helpers import box_option, edge_track, tag_a_quarter_turn, worst_iou

PIPELINES = Path(__file__).parents[2] / "pipelines"
AWKWARD = """it's a "$HOME" `dir` !"""
BALL = "videotestsrc pattern=ball num-buffers=2 ! edgetrack box=140,100,40,40 ! fakesink"
APPLICATION = f"""
import gi
gi.require_version("Gst", "1.0")
from gi.repository import Gst
Gst.init([])
pipeline = Gst.parse_launch({BALL!r})
pipeline.set_state(Gst.State.PLAYING)
message = pipeline.get_bus().timed_pop_filtered(60 * Gst.SECOND, Gst.MessageType.ELEMENT)
print(message.get_structure().to_string())
pipeline.set_state(Gst.State.NULL)
"""


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """Runs a script in a new user's shell, in which this venv is active."""
    home = tmp_path_factory.mktemp("home")
    usual = {"HOME": str(home), "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
    usual["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")

    def run(script, *arguments, **environment):
        return subprocess.run(
            ["sh", "-ec", script, "sh", *map(str, arguments)],
            env=usual | environment,
            cwd=home,
            capture_output=True,
            text=True,
            timeout=120,
        )

    return run


@pytest.fixture(scope="module")
def prepared(shell):
    """The same, after the `eval`. GStreamer has already failed to find the element."""
    assert shell("gst-inspect-1.0 edgetrack").returncode
    variables = shell("edge-track env")
    assert variables.returncode == 0, variables.stderr
    return lambda script, *rest, **more: shell(variables.stdout + script, *rest, **more)


def boxes_in(run):
    assert run.returncode == 0, run.stderr
    pattern = r"object, x=\(uint\)(\d+), y=\(uint\)(\d+), width=\(uint\)(\d+), height=\(uint\)(\d+)"
    return [tuple(map(int, box)) for box in re.findall(pattern, run.stdout)]


@pytest.mark.parametrize("path", [{}, {"PATH": "/usr/bin:/bin"}], ids=["active", "inactive"])
def test_the_tools_find_the_element_whether_the_venv_is_active_or_not(prepared, path):
    run = prepared(f"gst-inspect-1.0 edgetrack; gst-launch-1.0 -m {BALL}", **path)
    assert "object-initial-x" in run.stdout and len(boxes_in(run)) == 2 and not run.stderr


@pytest.mark.parametrize("python", [sys.executable, "/usr/bin/python3"])
def test_a_python_application_finds_it_too(prepared, python):
    assert boxes_in(prepared('"$1" -c "$2"', python, APPLICATION)) == [(140, 100, 40, 40)]


def test_other_pythons_are_left_alone_and_a_second_eval_changes_nothing(shell, prepared):
    script = '/usr/bin/python3 -c "import gi, sys; print(gi.__file__, sys.path)"'
    assert prepared(script).stdout == shell(script, PYTHONPATH=os.getenv("PYTHONPATH", "")).stdout
    assert prepared("edge-track env").stdout == shell("edge-track env").stdout


def test_an_install_at_an_awkward_path_works_once_its_broken_import_is_mended(shell, tmp_path):
    """A venv as pip leaves it without the gstreamer extra: it has no `gi` of its own."""
    venv = tmp_path / AWKWARD
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (packages,) = venv.glob("lib/*/site-packages")
    shutil.copytree(Path(edge_tracker.__file__).parent, packages / "edge_tracker")
    for dependency in Path(sysconfig.get_path("platlib")).iterdir():
        if dependency.name not in ("gi", "edge_tracker") and dependency.suffix != ".pth":
            (packages / dependency.name).symlink_to(dependency)
    environment = {
        "PATH": f"{venv}/bin:/usr/bin:/bin",
        "PYTHONPATH": "",
        "XDG_CACHE_HOME": str(venv / "cache"),
    }
    needed = packages / "edge_tracker/video/element_drawing.py"
    aside = needed.rename(tmp_path / "aside")
    refused = shell("python -m edge_tracker env", **environment)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert len(refused.stderr.splitlines()) == 1 and "element_drawing" in refused.stderr
    aside.rename(needed)
    run = shell(f'eval "$(python -m edge_tracker env)"; gst-launch-1.0 -m {BALL}', **environment)
    assert len(boxes_in(run)) == 2 and not run.stderr


def test_without_gstreamer_env_names_the_packages(tmp_path):
    refused = edge_track("env", env=os.environ | {"PATH": str(tmp_path)})
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "gstreamer1.0-tools" in refused.stderr


def test_the_plugin_leaves_the_loader_its_search_path():
    plugin = Path(edge_tracker.__file__).parent / "video/element_plugin/python"
    script = "import sys; path = sys.path; import edgetrack; sys.exit(sys.path is not path)"
    subprocess.run([sys.executable, "-c", script], cwd=plugin, check=True)


def test_the_file_line_tracks(prepared, clip, opening, tmp_path):
    copy = shutil.copy(clip, tmp_path / f"{AWKWARD}.mp4")
    run = prepared('"$@" fakesink -m', PIPELINES / "file.sh", copy, box_option(opening[0][1]))
    assert worst_iou(boxes_in(run), opening) > 0.6


def test_the_file_line_takes_a_phones_turned_10_bit_video(prepared, opening, tmp_path):
    with av.open(path := tmp_path / "phone.mp4", "w") as file:
        stream = file.add_stream("h264", 30, {"preset": "ultrafast"})
        stream.width, stream.height, stream.pix_fmt = 540, 960, "yuv420p10le"
        for picture, _ in opening[:12]:
            stored = cv2.rotate(picture, cv2.ROTATE_90_COUNTERCLOCKWISE)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(stored, "bgr24")))
        file.mux(stream.encode(None))
    tag_a_quarter_turn(path)
    run = prepared('"$@" fakesink -m', PIPELINES / "file.sh", path, box_option(opening[0][1]))
    assert worst_iou(boxes_in(run), opening[:12]) > 0.6


def test_the_rtsp_line_tracks_and_keeps_its_password_to_itself(prepared, tmp_path):
    line = "videotestsrc pattern=ball ! video/x-raw,format=I420 ! x264enc tune=zerolatency"
    server = [sys.executable, Path(__file__).with_name("rtsp_server.py")]
    with subprocess.Popen([*server, f"{line} ! rtph264pay name=pay0"], stdout=-1) as camera:
        try:
            url = f"rtspt://me:secret@127.0.0.1:{int(camera.stdout.readline())}/camera"
            sink = f"identity eos-after=10 ! jpegenc ! multifilesink location={tmp_path}/%d.jpg"
            run = prepared(f'"$@" {sink}', PIPELINES / "rtsp.sh", url, "140,100,40,40")
        finally:
            camera.kill()
    assert run.returncode == 0 and "secret" not in run.stdout + run.stderr
    blue, green, _ = cv2.split(cv2.imread(str(tmp_path / "8.jpg")).astype("int16"))
    x, y, w, h = cv2.boundingRect((green - blue > 100).astype("uint8"))
    assert blue[y + h // 2, x + w // 2] > 200 and x > 150, "the box has moved with the ball"


def test_the_usb_line_gets_as_far_as_opening_its_camera(prepared, tmp_path):
    run = prepared('"$@" fakesink', PIPELINES / "usb.sh", tmp_path / "video0", "1,2,30,40")
    assert "Cannot identify device" in run.stderr
