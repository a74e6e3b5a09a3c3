import pytest
from hypothesis import settings

from edge_tracker import Tracker
from edge_tracker.video.demo_scene import aerial_scene
from tests.helpers import write_video

settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def private_engine_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("EDGE_TRACK_ENGINES", str(tmp_path_factory.getbasetemp() / "engines"))


@pytest.fixture(scope="session")
def scene():
    """The demo: (picture, box or None) for each frame."""
    frames = list(aerial_scene())
    for picture, _ in frames:
        picture.flags.writeable = False
    return frames


@pytest.fixture(scope="session")
def opening(scene):
    """The demo's first 30 frames, in which the car is in plain view."""
    return scene[:30]


@pytest.fixture(scope="session")
def clip(opening, tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("clip") / "clip.mp4", [p for p, _ in opening])


@pytest.fixture
def tracker():
    return Tracker(backend="cpu")
