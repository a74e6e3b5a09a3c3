"""16-bit frames, whose scene is a narrow and drifting band of counts."""

import cv2
import numpy as np
import pytest

from edge_tracker import Box, Frame, InputError
from edge_tracker.runtime.auto_gain import AutoGain
from edge_tracker.runtime.cpu_crop import sample_bgr
from edge_tracker.video.pictures import to_bgr
from tests.helpers import follow, planes_of, smooth_picture, worst_iou

SCENE = smooth_picture()[..., 1].astype(np.int32) * 2 + 29000  # spans under 400 counts


def shown(counts_by_frame):
    """The frames in 8 bits, with a sensor's noise."""
    gain, random = AutoGain(sample_bgr), np.random.default_rng(0)
    pictures = []
    for counts in counts_by_frame:
        noisy = (counts + random.integers(-2, 3, counts.shape)).astype(np.uint16)
        frame = gain.adjusted(Frame(noisy))
        pictures.append(frame.to_8_bits(noisy).astype(float))
    return np.array(pictures)


def largest_flicker(pictures):
    return np.abs(np.diff(pictures, axis=0).mean((1, 2))).max()


def with_fire(share):
    counts = SCENE.copy()
    counts[:, : round(share * SCENE.shape[1])] = 60000
    return counts


@pytest.mark.parametrize("base", [0, 29000, 64000])
def test_the_car_is_tracked_through_drift_a_recalibration_and_dead_pixels(tracker, opening, base):
    scene = []
    for number, (picture, box) in enumerate(opening):
        grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY).astype(np.uint16)
        counts = grey + np.uint16(base + 10 * number + 700 * (number > 15))
        counts[::50, ::50], counts[25::50, ::50] = 0, 65535
        scene.append((counts, box))
    assert worst_iou([result.box for result in follow(tracker, scene)], scene) > 0.6


def test_drift_and_a_recalibration_do_not_show():
    pictures = shown(SCENE + 7 * number - 3000 * (number > 20) for number in range(40))
    assert largest_flicker(pictures) < 0.5
    assert np.ptp(pictures[-1]) > 200


@pytest.mark.parametrize(("share", "least_contrast"), [(0.05, 60), (0.2, 30)])
def test_a_fire_neither_flickers_nor_flattens_the_scene(share, least_contrast):
    pictures = shown(with_fire(share * (number > 5)) for number in range(150))[..., 100:]
    assert largest_flicker(pictures) < 2
    assert np.ptp(pictures[-1]) > least_contrast


@pytest.mark.parametrize("first", [np.zeros_like(SCENE) + 9, (SCENE - 29000) * 140])
def test_a_blank_or_wild_first_frame_is_forgotten_at_once(first):
    scene = (SCENE - 29000) * 5
    assert np.abs(shown([first, scene])[1] - shown([scene])[0]).mean() < 2


def test_an_empty_skys_noise_is_not_stretched():
    assert shown([np.full((120, 160), 29000)]).std() < 4


def test_a_preview_does_not_move_the_gain():
    gain = AutoGain(sample_bgr)
    gain.adjusted(Frame(SCENE.astype(np.uint16)))
    levels = [gain.adjusted(Frame(with_fire(0.2).astype(np.uint16))).levels for _ in range(3)]
    assert len(set(levels)) == 1


def test_beyond_the_edge_is_mid_grey_as_in_any_other_frame(tracker):
    picture = tracker.sample(SCENE.astype(np.uint16), Box(-100, 0, 420, 240), (105, 60))
    assert np.abs(picture[:, :20].astype(int) - 128).max() <= 1
    assert np.ptp(picture) > 200


@pytest.mark.parametrize("format", ["BGR", "RGB", "BGRA"])
@pytest.mark.parametrize("gain", [4, 257])  # 10 bits, and all 16
def test_colour_may_have_16_bits_too(tracker, opening, format, gain):
    def deep(picture):
        return Frame(planes_of(picture, format)[0].astype(np.uint16) * np.uint16(gain), format)

    assert worst_iou([result.box for result in follow(tracker, opening, deep)], opening) > 0.6
    picture = opening[-1][0]
    sampled = tracker.sample(frame := deep(picture), (0, 0, 960, 540), (960, 540))
    for shown in sampled, to_bgr(frame):
        assert np.corrcoef(shown.ravel(), picture.ravel())[0, 1] > 0.98


@pytest.mark.parametrize(
    "arguments",
    [
        (np.zeros((4, 4, 3), np.float32),),
        (np.zeros((4, 4), ">u2"),),
        (np.zeros((6, 4), np.uint16), "NV12"),
        (np.zeros((4, 4), np.uint8), "GRAY16"),
    ],
)
def test_other_deep_frames_are_refused(arguments):
    with pytest.raises(InputError, match="give uint8, or uint16"):
        Frame(*arguments)
