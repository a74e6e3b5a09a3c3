"""The command line's memory with everything on: python -m benchmarks.memory [--seconds N]

It reads 720p H.264 over RTSP, speaks MAVLink and records, while someone watches the page and
someone else the stream. The exit status is 1 if it ever holds more than the limit.
"""

import math
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks import clients, footage
from edge_tracker.cli import options as opt
from edge_tracker.video.gst import Gst
from edge_tracker.video.stream_address import StreamAddress
from edge_tracker.video.stream_outlets import RtspServer

MOST_MB = 250

_SIZE = (1280, 720)
_LAP_FRAMES = 58  # there and back
_SPARE_S = 20


def memory_mb(field: str, process: int | str = "self") -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) * 1024 / 1e6


def _camera(folder: Path, seconds: int) -> RtspServer:
    pictures = footage.pictures(_SIZE)
    lap = [pictures[index] for index in footage.there_and_back(_LAP_FRAMES)]
    laps = math.ceil((seconds + _SPARE_S) * footage.RATE / _LAP_FRAMES)
    video = footage.h264(folder / "camera.mp4", lap, laps)
    line = f'filesrc location="{video}" ! qtdemux ! rtph264pay name=pay0 config-interval=-1'
    return RtspServer(StreamAddress.parse("rtsp://:0"), line)


def _peak_mb(seconds: int, stack: ExitStack) -> float:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    camera = stack.enter_context(closing(_camera(folder, seconds)))
    _, mavlink = stack.enter_context(clients.ground_station())
    operator = stack.enter_context(ThreadPoolExecutor(1))
    command = [
        *(*clients.COMMAND, "--backend", "cpu", "--mavlink", mavlink),
        *("--camera", camera.address.url(), "--box", clients.typed(footage.boxes(_SIZE)[0])),
        *("--page", "0", "--stream", "rtsp://:0", "--record", str(folder / "flight.mp4")),
    ]
    run = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    stack.callback(lambda: print(run.communicate()[1], end=""))
    stack.callback(run.terminate)
    said = ""
    for line in run.stderr or ():
        if urls := re.search(r"stream: (\S+),.*page: (\S+)", said := said + line, re.S):
            break
    else:
        sys.exit(said)
    viewer = Gst.parse_launch(f"rtspsrc location={urls[1]} ! fakesink")
    stack.callback(viewer.set_state, Gst.State.NULL)
    viewer.set_state(Gst.State.PLAYING)
    operator.submit(clients.watch, urls[2])
    time.sleep(seconds)
    files_mb = memory_mb("RssFile", run.pid)
    print(f"{memory_mb('VmRSS', run.pid):.0f} MB at the end, {files_mb:.0f} of them libraries")
    return memory_mb("VmHWM", run.pid)


def main() -> None:
    parser = opt.Parser("python -m benchmarks.memory", "Measure a run with every output on.")
    parser.add_argument("--seconds", type=opt.count, default=30, help="default: 30")
    with ExitStack() as stack:
        peak_mb = _peak_mb(parser.parse_args().seconds, stack)
    print(f"memory peaked at {peak_mb:.0f} MB (limit {MOST_MB})")
    sys.exit(peak_mb >= MOST_MB)


if __name__ == "__main__":
    main()
