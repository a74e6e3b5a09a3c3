import os

import pytest

from edge_tracker.cli.doctor import report
from edge_tracker.runtime.board import Board
from tests.helpers import edge_track

ORIN_NANO = {
    "proc/device-tree/model": "NVIDIA Jetson Orin Nano Developer Kit\0",
    "etc/nv_tegra_release": "# R36 (release), REVISION: 4.3, GCID: 1, BOARD: generic\n",
    "etc/nvpmodel.conf": "# < POWER_MODEL ID=9 NAME=MAXN >\n< POWER_MODEL ID=0 NAME=15W >\n"
    "< POWER_MODEL ID=2 NAME=MAXN_SUPER >\n",
    "var/lib/nvpmodel/status": "pmode:0000 fmode:quiet",
    "sys/class/devfreq/17000000.gpu/min_freq": "306000000\n",
    "sys/class/devfreq/17000000.gpu/max_freq": "612000000\n",
    "sys/class/video4linux/video0/name": "vi-output, imx219 9-0010\n",
    "sys/class/video4linux/video0/index": "0\n",
    "sys/class/video4linux/video1/name": "Webcam\n",
    "sys/class/video4linux/video1/index": "0\n",
    "sys/class/video4linux/video2/name": "Webcam\n",
    "sys/class/video4linux/video2/index": "1\n",
    "dev/video1": "",
}
TUNED = {
    "var/lib/nvpmodel/status": "pmode:0002",
    "sys/class/devfreq/17000000.gpu/min_freq": "612000000\n",
}


@pytest.fixture
def examine(tmp_path, capsys, fake_driver):
    def report_on(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        report(Board(tmp_path))
        return capsys.readouterr().out

    return report_on


def test_a_jetson_as_it_comes_gets_the_cures(examine):
    text = examine(ORIN_NANO)
    for expected in (
        "board: NVIDIA Jetson Orin Nano Developer Kit\n",
        "ok      JetPack: 6, Jetson Linux 36.4.3",
        "note    power mode: 15W",
        "sudo nvpmodel -m 2",
        "306 to 612 MHz",
        "sudo jetson_clocks",
        "Stand-in GPU, sm_87, CUDA 12.6",
        "ok      kernels",
        "imx219 9-0010; a CSI camera",
        "video1 is not a camera",
    ):
        assert expected in text
    assert "video2" not in text


def test_a_tuned_jetson_needs_no_advice_on_power(examine):
    text = examine(ORIN_NANO | TUNED)
    assert "ok      power mode: MAXN_SUPER" in text and "fixed at 612 MHz" in text
    assert "nvpmodel" not in text and "jetson_clocks" not in text


def test_an_old_jetpack_is_a_fault(examine):
    text = examine({"etc/nv_tegra_release": "# R35 (release), REVISION: 5.0, GCID: 1"})
    assert "missing JetPack: 5" in text and "install JetPack 6.1" in text


def test_this_machine_has_all_that_it_needs():
    run = edge_track("doctor")
    assert run.returncode == 0, run.stdout + run.stderr
    assert "ok      models" in run.stdout and "ok      RTSP and RTP" in run.stdout


def test_missing_plugins_are_named_with_their_package(tmp_path):
    bare = {"GST_PLUGIN_SYSTEM_PATH_1_0": "", "GST_REGISTRY": str(tmp_path / "registry")}
    run = edge_track("doctor", env=os.environ | bare)
    assert run.returncode == 1
    assert "missing USB cameras: no v4l2src, jpegdec" in run.stdout
    assert "sudo apt install gstreamer1.0-plugins-good" in run.stdout


def test_without_gstreamer_the_rest_is_still_reported(tmp_path):
    (tmp_path / "gi.py").write_text("raise ImportError('no gi')")
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    run = edge_track("doctor", env=os.environ | {"PYTHONPATH": path})
    assert run.returncode == 1
    assert "make setup" in run.stdout and "Cameras" in run.stdout
