"""What the element adds to the tracker, at 1080p: `python -m benchmarks.element`

It is the time from a buffer's arrival at the element until it leaves, less the tracker's own,
and less what the same probes measure around an element that does nothing.
"""

import time
from typing import Any
from unittest.mock import patch

import cv2
import numpy as np

from benchmarks import clients, footage
from edge_tracker import Result, Tracker
from edge_tracker.video.demo_scene import aerial_scene
from edge_tracker.video.element import register
from edge_tracker.video.gst import Gst, GstObject

SIZE = (1920, 1080)
FRAMES = 150


def spent_ms(element_line: str) -> list[float]:
    scene = aerial_scene()
    selection = clients.typed(footage.boxes(SIZE)[0])
    pipeline = Gst.parse_launch(
        f"appsrc name=source format=time caps=video/x-raw,format=I420,width={SIZE[0]},"
        f"height={SIZE[1]},framerate=30/1 ! {element_line.format(box=selection)} name=tracker "
        "! appsink name=sink sync=false"
    )
    spans_s: list[float] = []
    update = Tracker.update

    def timed_update(*arguments: Any) -> Result:
        spans_s[-1] += time.perf_counter()
        result = update(*arguments)
        spans_s[-1] -= time.perf_counter()
        return result

    def arrive(*_: object) -> GstObject:
        spans_s.append(-time.perf_counter())
        return Gst.PadProbeReturn.OK

    def leave(*_: object) -> GstObject:
        spans_s[-1] += time.perf_counter()
        return Gst.PadProbeReturn.OK

    element, source, sink = map(pipeline.get_by_name, ("tracker", "source", "sink"))
    element.get_static_pad("sink").add_probe(Gst.PadProbeType.BUFFER, arrive)
    element.get_static_pad("src").add_probe(Gst.PadProbeType.BUFFER, leave)
    pipeline.set_state(Gst.State.PLAYING)
    with patch.object(Tracker, "update", timed_update):
        for number, (picture, _) in zip(range(FRAMES), scene, strict=False):
            pixels = cv2.cvtColor(cv2.resize(picture, SIZE), cv2.COLOR_BGR2YUV_I420)
            buffer = Gst.Buffer.new_wrapped(pixels.tobytes())
            buffer.pts = number * Gst.SECOND // 30
            source.emit("push-buffer", buffer)
            del buffer  # or the element would have to copy it to draw
            sink.emit("pull-sample")
    pipeline.set_state(Gst.State.NULL)
    return [span_s * 1000 for span_s in spans_s[1:]]


def main() -> None:
    register()
    probes_ms = np.median(spent_ms("identity"))
    print("| draw-rect | Added, median | Added, 95th percentile |")
    print("|---|---|---|")
    for draws in (False, True):
        line = f"edgetrack box={{box}} backend=cpu draw-rect={draws}"
        median, high = np.percentile(spent_ms(line), (50, 95)) - probes_ms
        print(f"| {str(draws).lower()} | {median:.3f} ms | {high:.3f} ms |")


if __name__ == "__main__":
    main()
