"""Turns what the user typed into a source."""

import os
import re
import threading
from pathlib import Path

from edge_tracker.errors import InputError
from edge_tracker.video.files import ImageFolder, VideoFile, list_images
from edge_tracker.video.playback import Playback
from edge_tracker.video.source import Mode, Source, without_passwords

_KINDS = "/dev/video0, csi://0, rtsp://..., rtp://@:5600, a GStreamer pipeline, a video or a folder"


def _kind(name: str) -> str:
    if os.path.exists(name):
        if Path(name).is_fifo():
            raise InputError(
                f"{name} is a pipe: read it with the pipeline 'filesrc location={name}'"
            )
        return "camera" if Path(name).is_char_device() else "recording"
    if name.startswith(("/dev/video", "/dev/v4l")):
        present = ", ".join(map(str, sorted(Path("/dev").glob("video*"))))
        raise InputError(
            f"camera {name} does not exist: " + (f"try {present}" if present else "plug one in")
        )
    if scheme := re.match("(?i)(csi|rtsp|rtp|udp)[stuh]?://", name):
        return scheme[1].lower().replace("udp", "rtp")
    if re.match(r"\w+://", name):
        shown = without_passwords(name)
        raise InputError(
            f"{shown} is not RTSP or RTP: give the pipeline 'urisourcebin uri={shown}'"
        )
    if name.isdecimal():
        raise InputError(f"{name} names no camera: write /dev/video{name}, or csi://{name}")
    if re.match(r"\s*\w+(\s*!|\s+[\w-]+\s*=)|\w+src$", name):
        return "pipeline"
    raise InputError(f"{without_passwords(name)} does not exist: check the path, or give {_KINDS}")


def check_source(name: str, mode: Mode) -> str:
    """The kind of source, without opening it. An option that it would ignore is an error."""
    kind = _kind(name)
    uses = {
        "--size": (mode.size, ("camera", "csi")),
        "--fps": (mode.frames_per_second, ("camera", "csi", "recording")),
        "--format": (mode.format, ("camera", "rtp")),
    }
    for option, (value, kinds) in uses.items():
        if value is not None and kind not in kinds:
            raise InputError(f"{option} does not apply to this source ({kind}): leave it out")
    return kind


def open_recording(path: Path, frames_per_second: float | None = None) -> ImageFolder | VideoFile:
    if not path.is_dir():
        return VideoFile(path, frames_per_second, as_decoded=True)
    if not (images := list_images(path)):
        raise InputError(
            f"{path} holds no images: give the folder that the frames are in, or a video file"
        )
    return ImageFolder(images, frames_per_second)


def open_source(
    name: str, mode: Mode, live: bool, stop: threading.Event, on_gpu: bool = False
) -> Source:
    """`live` plays a recording in real time. Setting `stop` ends any wait for a camera.

    With `on_gpu`, for a tracker on the GPU, GStreamer's frames stay there if they can.
    """
    kind = check_source(name, mode)
    if kind == "recording":
        return Playback(open_recording(Path(name), mode.frames_per_second), live)

    # Files need no GStreamer, so it is loaded only here.
    from edge_tracker.video import pipelines
    from edge_tracker.video.gst_source import PipelineSource

    if kind == "pipeline":
        pipeline = pipelines.from_launch_line(name, on_gpu)
        return PipelineSource(pipeline, "the pipeline", stop, endless=False, paced=live)
    if kind == "rtsp":
        pipeline = pipelines.rtsp(name, on_gpu)
    else:
        build = {"camera": pipelines.v4l2, "csi": pipelines.csi, "rtp": pipelines.rtp}[kind]
        pipeline = build(name, mode, on_gpu)
    return PipelineSource(pipeline, without_passwords(name), stop, endless=True)
