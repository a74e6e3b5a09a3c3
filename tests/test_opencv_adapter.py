import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_tracker import InputError, OpenCVTracker
from edge_tracker.opencv_adapter import whole_pixels
from tests.helpers import worst_iou


def script(tracker, pictures, selection):
    """As tutorials have it: OpenCV's drawing refuses anything but integers."""
    tracker.init(pictures[0], selection)
    for picture in pictures[1:]:
        ok, box = tracker.update(picture)
        assert ok
        cv2.rectangle(picture.copy(), box, (0, 255, 0))
        yield box


def test_a_script_for_opencvs_trackers_gets_the_same_types(opening):
    pictures, selection = [p for p, _ in opening], tuple(map(round, opening[0][1]))
    ours = list(script(OpenCVTracker(backend="cpu"), pictures, selection))
    (theirs,) = script(cv2.TrackerMIL.create(), pictures[:2], selection)
    assert worst_iou(ours, opening[1:]) > 0.6
    assert (type(ours[0]), *map(type, ours[0])) == (type(theirs), *map(type, theirs))


def test_a_hidden_target_is_not_ok_until_it_is_back(opening):
    (picture, box), tracker = opening[0], OpenCVTracker("pacnet", "cpu")
    assert tracker.init(image=picture, boundingBox=box) is True
    assert tracker.update(picture)[0] is True
    seen_score = tracker.getTrackingScore()
    hidden = [tracker.update(np.zeros_like(picture)) for _ in range(20)]
    assert hidden[-1] == (False, (0, 0, 0, 0))
    assert tracker.result.state == "coasting" and tracker.getTrackingScore() < seen_score
    assert [tracker.update(picture)[0] for _ in range(10)][-1]


def test_a_cancelled_selection_is_refused(opening):
    with pytest.raises(InputError, match="under a pixel"):
        OpenCVTracker(backend="cpu").init(opening[0][0], (0, 0, 0, 0))


@given(st.floats(0, 99.9), st.floats(0.001, 1))
def test_a_rounded_box_can_slice_the_image(start, share):
    first, _, length, _ = whole_pixels((start, 0, share * (100 - start), 9))
    assert 0 <= first < first + length <= 100
    assert abs(first - start) < 1.5
