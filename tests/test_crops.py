import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_tracker import Box, Frame, InputError
from edge_tracker.runtime.cpu_crop import crop_into, sample_bgr
from tests.helpers import FORMATS, frame_in, smooth_picture

PICTURE = smooth_picture()


@given(st.integers(-60, 330), st.integers(-60, 250), st.integers(1, 50), st.integers(1, 50))
def test_an_unscaled_crop_is_a_slice_of_the_padded_picture(x, y, w, h):
    padded = cv2.copyMakeBorder(PICTURE, 60, 60, 60, 60, cv2.BORDER_CONSTANT, value=(128,) * 3)
    crop = sample_bgr(Frame(PICTURE), Box(x, y, w, h), (w, h))
    np.testing.assert_array_equal(crop, padded[y + 60 : y + 60 + h, x + 60 : x + 60 + w])


@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_every_format_gives_the_colours_of_the_picture(format, padded):
    picture = (
        cv2.cvtColor(cv2.cvtColor(PICTURE, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
        if format == "GRAY8"
        else PICTURE
    )
    expected = cv2.resize(picture[20:212, 40:232], (48, 48), interpolation=cv2.INTER_AREA)
    crop = sample_bgr(frame_in(format, picture, padded), Box(40, 20, 192, 192), (48, 48), 4)
    assert cv2.absdiff(crop, expected).mean() < 2


@pytest.mark.parametrize(
    ("colorimetry", "yuv"),
    [("bt601", (81, 90, 240)), ("bt709", (63, 102, 240)), ("jpeg", (76, 85, 255))],
)
def test_each_standards_red_is_red(colorimetry, yuv):
    planes = [
        np.full((side, side), value, np.uint8) for side, value in zip((8, 4, 4), yuv, strict=True)
    ]
    crop = sample_bgr(Frame(planes, "I420", colorimetry), Box(3, 3, 2, 2), (1, 1))
    np.testing.assert_allclose(crop[0, 0], (0, 0, 255), atol=2)


def test_fine_stripes_average_out_when_shrunk():
    stripes = np.tile(np.array([0, 255], np.uint8), (300, 150))
    assert np.ptp(sample_bgr(Frame(stripes), Box(10.5, 10, 211, 211), (48, 48), 4)) < 40


def test_tensors_are_planar_bgr_from_minus_one_to_one():
    tensor = np.empty((1, 3, 4, 6), np.float32)
    crop_into(tensor, Frame(np.full((20, 20, 3), (0, 51, 255), np.uint8)), Box(2, 2, 9, 9), 2)
    np.testing.assert_allclose(tensor[0, :, 2, 3], (-1, -0.6, 1), atol=1e-6)


def test_flipped_and_transposed_views_are_read_as_they_look():
    view = PICTURE[::-1, ::-1, ::-1].transpose(1, 0, 2)
    crops = [
        sample_bgr(Frame(p), Box(10.3, 20.7, 100, 80), (48, 48), 2) for p in (view, view.copy())
    ]
    np.testing.assert_array_equal(*crops)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((None,), "not NoneType"),
        ((PICTURE / 255,), "float64"),
        ((PICTURE[None],), "not a picture"),
        ((PICTURE[:0],), "not a picture"),
        ((PICTURE.transpose(2, 0, 1),), "rows come first"),
        ((PICTURE, "NV12"), "not a NV12 frame"),
        (([PICTURE[..., 0], PICTURE[..., :2]], "NV12"), "not a NV12 frame"),
        ((PICTURE, "HSV"), "unknown pixel format"),
        ((PICTURE, "BGR", "bt2020"), "unknown colorimetry"),
    ],
)
def test_what_is_not_a_frame_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Frame(*arguments)
