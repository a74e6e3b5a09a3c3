import logging
import re
from types import SimpleNamespace

import numpy as np

from edge_tracker import Tracker
from edge_tracker.cli.links import Links
from edge_tracker.cli.outputs import Outputs
from edge_tracker.cli.session import StopRequest, follow
from edge_tracker.control.preview import Preview
from edge_tracker.runtime.gpu.device import Device
from edge_tracker.video.source import Captured
from tests.gpu.device_arrays import on_device
from tests.helpers import frame_in, read_video


def test_frames_on_the_gpu_come_down_only_as_pictures(gpu_with_tensorrt, opening, tmp_path, caplog):
    device, boxes = Device(), [opening[0][1], (600, 100, 80, 80)]
    frames = [on_device(device, frame_in("NV12", picture)) for picture, _ in opening[:2]]
    source = SimpleNamespace(
        frames=lambda: (Captured(frame, n, n / 30) for n, frame in enumerate(frames)),
        frames_per_second=30,
        frame_count=None,
        is_live=False,
    )

    def bytes_a_frame(video=None, links=None):
        with caplog.at_level(logging.INFO, "edge_tracker"):
            tracker, outputs = Tracker(backend="tensorrt"), Outputs(None, [], video)
            follow(source, boxes, tracker, outputs, StopRequest(), links)
        copied = re.findall(r"in CUDA memory; ([\d,]+) bytes", caplog.text)[-1]
        return int(copied.replace(",", ""))

    alone = bytes_a_frame()
    with Links() as links:
        links.add(Preview(lambda *_: None, (320, 320)))
        assert bytes_a_frame(links=links) - alone == 320 * 180 * 3
    assert bytes_a_frame(tmp_path / "a.mp4") - alone == 960 * 540 * 3

    first, second = read_video(tmp_path / "a.mp4")
    assert np.abs(second - opening[1][0].astype(int)).mean() < 6
    for x, y, w, h in boxes:
        blue, green, red = first[round(y + h), round(x + w / 2)].tolist()
        assert green > max(blue, red) + 50, "the box is drawn"
