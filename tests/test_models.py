import json
import shutil

import pytest

from edge_tracker import InputError, Tracker
from edge_tracker.runtime.models import PACKAGED_MODELS
from tests.helpers import follow


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(PACKAGED_MODELS, tmp_path / "my models")


def edit_manifest(folder, edit):
    manifest = json.loads((folder / "manifest.json").read_text())
    edit(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def swap_in_the_agents_with_their_hash(folder):
    shutil.copy(folder / "agents.fp32.onnx", folder / "expert.fp32.onnx")
    edit_manifest(
        folder, lambda m: m["networks"]["expert"].update(sha256=m["networks"]["agents"]["sha256"])
    )


def test_a_folder_of_models_tracks_like_the_packaged_ones(folder, tracker, opening):
    assert follow(Tracker(backend="cpu", models=folder), opening) == follow(tracker, opening)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda f: (f / "manifest.json").unlink(), "manifest.json"),
        (lambda f: (f / "manifest.json").write_text("[]"), "not a model manifest"),
        (lambda f: (f / "agents.fp32.onnx").unlink(), "cannot read .*agents.fp32.onnx"),
        (
            lambda f: shutil.copy(f / "agents.fp32.onnx", f / "expert.fp32.onnx"),
            "expert.fp32.onnx is damaged",
        ),
        (swap_in_the_agents_with_their_hash, "expert.fp32.onnx is another model"),
        (lambda f: edit_manifest(f, lambda m: m.update(format=2)), "format 2"),
        (
            lambda f: edit_manifest(
                f, lambda m: m["networks"]["agents"]["inputs"].update(anchor=[1, 9])
            ),
            "the anchor .* disagrees",
        ),
    ],
)
def test_the_wrong_models_are_refused_at_load_by_name(folder, spoil, cause):
    spoil(folder)
    with pytest.raises(InputError, match=cause):
        Tracker(backend="cpu", precision="fp32", models=folder)
