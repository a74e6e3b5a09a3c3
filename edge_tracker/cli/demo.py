"""`edge-track demo`"""

import logging
import tempfile
from pathlib import Path

import cv2

from edge_tracker.cli import options as opt
from edge_tracker.cli.outputs import Outputs
from edge_tracker.cli.session import StopRequest, follow
from edge_tracker.errors import BackendError
from edge_tracker.video import demo_scene
from edge_tracker.video.opening import open_source
from edge_tracker.video.source import Mode, Source

_log = logging.getLogger(__name__)


def _player(clip: Path, stop: StopRequest) -> Source:
    try:
        from edge_tracker.video import pipelines
        from edge_tracker.video.gst_source import PipelineSource
    except BackendError:
        _log.info("GStreamer is not installed, so the scene is read as a file")
        return open_source(str(clip), Mode(), live=False, stop=stop)
    return PipelineSource(pipelines.file(str(clip)), "the demo's pipeline", stop, endless=False)


def run(arguments: list[str]) -> int:
    parser = opt.Parser("edge-track demo", "Track a car through a generated aerial scene.")
    parser.add_argument(
        "--record",
        type=Path,
        default=Path("edge-track-demo.mp4"),
        metavar="FILE",
        help="the annotated video (default: %(default)s)",
    )
    opt.add_output_option(parser)
    opt.add_tracker_options(parser)
    options = parser.parse_args(arguments)
    outputs = Outputs(None, options.output, options.record)
    tracker = opt.make_tracker(options)

    with tempfile.TemporaryDirectory() as folder:
        clip = Path(folder, "scene.avi")
        writer = cv2.VideoWriter(
            str(clip),
            cv2.VideoWriter.fourcc(*"MJPG"),
            demo_scene.FRAMES_PER_SECOND,
            demo_scene.SIZE,
        )
        boxes = []
        for picture, box in demo_scene.aerial_scene():
            writer.write(picture)
            boxes.append(box)
        writer.release()
        stop = StopRequest()
        follow(_player(clip, stop), list(filter(None, boxes[:1])), tracker, outputs, stop)
    _log.info("wrote %s", options.record)
    return stop.exit_status
