"""`edge-track --camera ...` and `edge-track --input ...`"""

import os
import re
import sys
from pathlib import Path
from typing import TextIO

import cv2

from edge_tracker import __version__
from edge_tracker.cli import options as opt
from edge_tracker.cli.config import parse_with_config
from edge_tracker.cli.links import Links, add_link_options, check_link_options
from edge_tracker.cli.outputs import Outputs, check_destinations
from edge_tracker.cli.session import StopRequest, follow
from edge_tracker.errors import InputError
from edge_tracker.video.files import list_images
from edge_tracker.video.opening import check_source, open_source
from edge_tracker.video.reconnect import Reconnecting
from edge_tracker.video.source import Mode
from edge_tracker.video.writers import writing_to

_EPILOG = """sources:
  /dev/video0                   a V4L2 camera, raw or MJPEG
  csi://0                       a Jetson's CSI camera
  rtsp://camera.local/stream    an RTSP stream
  rtp://@:5600                  RTP over UDP, H.264 unless --format says otherwise
  'videotestsrc pattern=ball'   a GStreamer pipeline, without its sink
  clip.mp4                      a video file
  frames/                       a folder of images

other commands, each with its own --help:
  edge-track demo     track a generated aerial scene
  edge-track eval     score the tracker on labelled sequences
  edge-track build    build TensorRT engines
  edge-track bench    time each stage of tracking
  edge-track doctor   check what this machine has
  edge-track env      print the variables that let GStreamer find the edgetrack element"""


def make_parser() -> opt.Parser:
    parser = opt.Parser(
        "edge-track", "Follow targets, and print one JSON line for each target and frame.", _EPILOG
    )
    parser.add_argument("--version", action="version", version=f"edge-track {__version__}")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--camera", dest="source", help="any source listed below")
    source.add_argument("--input", dest="source", help="the same as --camera")
    parser.add_argument(
        "--box",
        type=opt.box,
        action="append",
        default=[],
        metavar="X,Y,W,H",
        help="a target in the first frame, in pixels from its top left; may be repeated",
    )
    parser.add_argument(
        "--live", action="store_true", help="play a recording in real time, as if it were a camera"
    )
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="a TOML file that may hold any other option"
    )
    mode = parser.add_argument_group("source")
    mode.add_argument("--size", type=opt.size, metavar="WxH", help="force a camera's size")
    mode.add_argument("--fps", type=opt.rate, help="force a camera's rate, or state a recording's")
    mode.add_argument(
        "--format",
        type=opt.video_format,
        help="force a camera's format (MJPEG, YUY2, ...), or name RTP's",
    )
    output = parser.add_argument_group("output")
    opt.add_output_option(output)
    output.add_argument(
        "--record", type=Path, metavar="FILE", help="write an annotated .mp4, .mkv, .mov or .avi"
    )
    output.add_argument(
        "--draw-graph",
        type=Path,
        metavar="FILE.png",
        help="at the end, draw the And-Or graph that was learned of the oldest target",
    )
    add_link_options(parser)
    opt.add_tracker_options(parser)
    return parser


def _files_read(source: str) -> list[Path]:
    """The source itself, a folder's images, and any file that a pipeline names."""
    if os.path.isdir(source):
        return list_images(Path(source))
    locations = re.findall(r'location\s*=\s*(?:"([^"]*)"|([^\s!]+))', source)
    return [Path(source), *(Path(quoted or bare) for quoted, bare in locations)]


def _take_stdout() -> TextIO:
    """Keep stdout for results, since camera drivers such as Jetson's print their messages to it."""
    if sys.stdout is None:
        raise InputError("stdout is closed: send it to /dev/null instead")
    results = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return results


def run(arguments: list[str]) -> int:
    parser = make_parser()
    options = parse_with_config(parser, arguments)
    if not options.source:
        parser.error("give a source, with --camera or --input")
    check_link_options(parser, options)
    graph = options.draw_graph
    if graph and (options.method == "pacnet" or graph.suffix.lower() != ".png"):
        parser.error("--draw-graph needs a name that ends in .png, and --method hybrid or aog")
    with _take_stdout() as stdout, Links() as links:
        inputs = [*_files_read(options.source), *filter(None, [options.config])]
        check_destinations([graph] if graph else [], inputs)
        outputs = Outputs(stdout, options.output, options.record, inputs, len(options.box))
        mode, stop = Mode(options.size, options.fps, options.format), StopRequest()
        check_source(options.source, mode)
        # Made before the source starts, so that a camera's target cannot move away meanwhile.
        tracker = opt.make_tracker(options)
        on_gpu = tracker.backend == "tensorrt"
        source = Reconnecting(
            lambda: open_source(options.source, mode, options.live, stop, on_gpu), stop
        )
        links.open(options)
        follow(source, options.box, tracker, outputs, stop, links)
        if graph and tracker.ids:
            with writing_to(graph):
                graph.write_bytes(cv2.imencode(".png", tracker.draw_graph())[1].tobytes())
    return stop.exit_status
