import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.helpers import box_option, json_lines, worst_iou

ROOT = Path(__file__).parents[1]


def test_the_wheel_tracks_a_file_with_only_its_own_dependencies(clip, opening, tmp_path):
    def run(*command):
        environment = os.environ | {"PYTHONPATH": ""}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    source = shutil.copytree(
        ROOT,
        tmp_path / "source",
        ignore=shutil.ignore_patterns(".*", "build", "runs", "*.egg-info"),
    )
    built = run(sys.executable, "-m", "build", "--outdir", "dist", source)
    assert built.returncode == 0, built.stderr
    shutil.rmtree(source)
    run(sys.executable, "-m", "venv", "plain")
    installed = run("plain/bin/pip", "install", "--no-compile", *tmp_path.glob("dist/*.whl"))
    assert installed.returncode == 0, installed.stderr
    assert "torch" not in run("plain/bin/pip", "list").stdout
    assert list(tmp_path.glob("plain/lib/*/site-packages/edge_tracker/runtime/gpu/crop.cu"))
    assert list(tmp_path.glob("plain/lib/*/site-packages/edge_tracker/models/expert.int8.onnx"))

    track = ["plain/bin/edge-track", "--box", box_option(opening[0][1]), "--input"]
    tracked = run(*track, clip)
    assert worst_iou([line["box"] for line in json_lines(tracked.stdout)], opening) > 0.65
    assert "backend: cpu" in tracked.stderr
    for arguments, cause in (
        ([clip, "--backend", "tensorrt"], "not installed"),
        (["videotestsrc"], "need GStreamer"),
    ):
        refused = run(*track, *arguments)
        assert refused.returncode == 1
        assert len(refused.stderr.splitlines()) == 1 and cause in refused.stderr
