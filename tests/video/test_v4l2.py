import pytest

from edge_tracker import InputError
from edge_tracker.video.gst import Gst
from edge_tracker.video.source import Mode
from edge_tracker.video.v4l2 import choose_mode

WEBCAM = (
    "video/x-raw,format=YUY2,width=1920,height=1080,framerate=5/1;"
    "video/x-raw,format=YUY2,width=1280,height=720,framerate={10/1,5/1};"
    "video/x-raw,format=YUY2,width=640,height=480,framerate={30/1,15/1};"
    "image/jpeg,width=1920,height=1080,framerate=30000/1001;"
    "image/jpeg,width=1280,height=720,framerate={60/1,30/1};"
    "image/jpeg,width=640,height=480,framerate=30/1"
)
THERMAL = "video/x-raw,format={UYVY,GRAY16_LE},width=160,height=120,framerate=9/1"
STEPLESS = "video/x-raw,format=NV12,width=[32,2592],height=[32,1944],framerate=[1/1,90/1]"


@pytest.mark.parametrize(
    ("offered", "wanted", "chosen"),
    [
        (WEBCAM, Mode(), "image/jpeg,width=1280,height=720,framerate=30/1"),
        (
            WEBCAM,
            Mode(size=(640, 480)),
            "video/x-raw,format=YUY2,width=640,height=480,framerate=30/1",
        ),
        (
            WEBCAM,
            Mode(format="YUY2"),
            "video/x-raw,format=YUY2,width=640,height=480,framerate=30/1",
        ),
        (WEBCAM, Mode(frames_per_second=60), "image/jpeg,width=1280,height=720,framerate=60/1"),
        (
            WEBCAM,
            Mode((1920, 1080), 30, "MJPEG"),
            "image/jpeg,width=1920,height=1080,framerate=30000/1001",
        ),
        (THERMAL, Mode(), "video/x-raw,format=UYVY,width=160,height=120,framerate=9/1"),
        (
            THERMAL,
            Mode(format="GRAY16_LE"),
            "video/x-raw,format=GRAY16_LE,width=160,height=120,framerate=9/1",
        ),
        (STEPLESS, Mode(), "video/x-raw,format=NV12,width=1280,height=720,framerate=30/1"),
        (
            STEPLESS,
            Mode((800, 600), 50),
            "video/x-raw,format=NV12,width=800,height=600,framerate=50/1",
        ),
    ],
)
def test_the_mode_obeys_the_user_and_is_otherwise_smooth(offered, wanted, chosen):
    assert choose_mode(Gst.Caps.from_string(offered), wanted, "camera").is_equal(
        Gst.Caps.from_string(chosen)
    )


def test_an_impossible_mode_lists_the_possible_ones():
    with pytest.raises(InputError, match=r"MJPEG 1280x720 60 fps.*YUY2 1920x1080 5 fps"):
        choose_mode(Gst.Caps.from_string(WEBCAM), Mode(size=(800, 600)), "camera")
