"""Runs a GStreamer pipeline and hands over its frames."""

import itertools
import threading
import time
from collections.abc import Generator
from typing import TYPE_CHECKING, Any, NamedTuple

from edge_tracker.video.gst import Gst, GstObject
from edge_tracker.video.gst_frames import FrameMapper
from edge_tracker.video.handover import Handover
from edge_tracker.video.source import (
    USUAL_FRAMES_PER_SECOND,
    Captured,
    SourceLost,
    without_passwords,
)

if TYPE_CHECKING:  # a camera of raw frames does not need PyAV
    from edge_tracker.video.gst_packets import DecodedMapper

SINK_NAME = "edge_track_frames"
SILENCE_LIMIT_S = 10.0  # connecting, and waiting for a key frame, take seconds
LIVE_SILENCE_LIMIT_S = 1.5  # once frames flow

_MOST_MISSED_FRAMES = 3  # decides for cameras slower than 2 fps
_POLL_S = 0.05
# For each image-orientation tag: whether to transpose, flip the rows and flip the columns.
_TURNS = {
    "rotate-90": (True, False, True),
    "rotate-180": (False, True, True),
    "rotate-270": (True, True, False),
    "flip-rotate-0": (False, False, True),
    "flip-rotate-90": (True, True, True),
    "flip-rotate-180": (False, True, False),
    "flip-rotate-270": (True, False, False),
}


class _Arrival(NamedTuple):
    caps: GstObject
    picture: Any  # a buffer, or what it was decoded to
    number: int
    arrived_s: float


def _is_raw(caps: GstObject) -> bool:
    return bool(caps.get_structure(0).has_name("video/x-raw"))


def _mapper_for(caps: GstObject) -> "FrameMapper | DecodedMapper":
    if _is_raw(caps):
        return FrameMapper(caps)
    from edge_tracker.video.gst_packets import DecodedMapper

    return DecodedMapper(caps)


def _live_limit_s(stated_rate: float | None, number: int, time_s: float) -> float:
    """Many streams state no rate, and it takes two frames to measure one."""
    if not (stated_rate or number):
        return SILENCE_LIMIT_S
    interval_s = 1 / stated_rate if stated_rate else time_s / number
    return max(LIVE_SILENCE_LIMIT_S, _MOST_MISSED_FRAMES * interval_s)


class PipelineSource:
    """`pipeline` ends in an appsink named SINK_NAME. `label` names it in messages.

    A camera or a stream is `endless`: if it stops, it has failed. With `paced`, a pipeline that
    is not live plays in real time as if it were. Any failure is a SourceLost.

    Attributes:
        is_live: whether frames come at their own pace. Final once `frames` has begun.
    """

    frame_count = None

    def __init__(
        self,
        pipeline: GstObject,
        label: str,
        stop: threading.Event,
        *,
        endless: bool,
        paced: bool = False,
    ) -> None:
        self.frames_per_second = USUAL_FRAMES_PER_SECOND
        self._pipeline, self._label, self._stop = pipeline, label, stop
        self._sink = pipeline.get_by_name(SINK_NAME)
        # rtspsrc reports a server that has died as the end of the stream.
        rtsp_clients = pipeline.iterate_all_by_element_factory_name("rtspsrc")
        self._endless = endless or rtsp_clients.next()[0] == Gst.IteratorResult.OK
        self.is_live = self._endless or paced

    def frames(self) -> Generator[Captured, None, None]:
        no_preroll = self._pipeline.set_state(Gst.State.PAUSED) == Gst.StateChangeReturn.NO_PREROLL
        keeps_own_time = no_preroll or self._endless
        self.is_live |= keeps_own_time
        handover = Handover[_Arrival](self.is_live)
        try:
            self._play(handover, in_real_time=self.is_live and not keeps_own_time)
            mapper = first_ns = None
            limit_s = SILENCE_LIMIT_S
            while arrival := self._wait(handover, limit_s):
                caps, picture, number, arrived_s = arrival
                if mapper is None or not mapper.caps.is_equal(caps):
                    mapper, turn = _mapper_for(caps), self._turn()
                    self.frames_per_second = mapper.frames_per_second or self.frames_per_second
                stamp_ns = picture.pts
                if stamp_ns in (None, Gst.CLOCK_TIME_NONE):
                    stamp_ns = number / self.frames_per_second * Gst.SECOND
                first_ns = stamp_ns if first_ns is None else first_ns
                time_s = (stamp_ns - first_ns) / Gst.SECOND
                if keeps_own_time:
                    limit_s = _live_limit_s(mapper.frames_per_second, number, time_s)
                with mapper.mapped(picture) as frame:
                    upright = frame.turned(*turn) if turn else frame
                    yield Captured(upright, number, time_s, arrived_s if self.is_live else None)
        finally:
            handover.close()
            self._pipeline.set_state(Gst.State.NULL)
            # A camera cannot be reopened while one of its buffers lives on: in the handover,
            # in a traceback, or in the sink, which keeps the last one.
            handover.take(0)
            self._pipeline.remove(self._sink)
            arrival = picture = self._sink = None

    def _play(self, handover: Handover[_Arrival], in_real_time: bool) -> None:
        numbers, decoder = itertools.count(), None

        def pictures_in(buffer: GstObject, caps: GstObject) -> list[Any]:
            nonlocal decoder
            if _is_raw(caps):
                return [buffer]
            if decoder is None:
                from edge_tracker.video.gst_packets import PacketDecoder

                decoder = PacketDecoder(caps)
            return decoder.decode(buffer)

        def hand_over(sink: GstObject) -> GstObject:
            if sample := sink.emit("pull-sample"):
                caps = sample.get_caps()
                for picture in pictures_in(sample.get_buffer(), caps):
                    handover.put(_Arrival(caps, picture, next(numbers), time.perf_counter()))
            return Gst.FlowReturn.OK

        self._sink.connect("new-sample", hand_over)
        self._sink.connect("eos", lambda _: handover.close())
        self._sink.set_property("sync", in_real_time)
        self._raise_any_error()
        self._pipeline.set_state(Gst.State.PLAYING)

    def _turn(self) -> tuple[bool, bool, bool] | None:
        """How a player would turn the frames, as phones ask it to."""
        pad, index = self._sink.get_static_pad("sink"), 0
        while event := pad.get_sticky_event(Gst.EventType.TAG, index):
            found, orientation = event.parse_tag().get_string(Gst.TAG_IMAGE_ORIENTATION)
            if found:
                return _TURNS.get(orientation)
            index += 1
        return None

    def _wait(self, handover: Handover[_Arrival], limit_s: float) -> _Arrival | None:
        """None at the end."""
        deadline_s = time.monotonic() + limit_s
        while not self._stop.is_set():
            ended = handover.closed
            self._raise_any_error()
            if arrival := handover.take(_POLL_S):
                return arrival
            if ended and not self._endless:
                break
            if ended:
                raise SourceLost(
                    f"{self._label} stopped sending video: check its power and its connection"
                )
            if time.monotonic() > deadline_s:
                raise SourceLost(
                    f"{self._label} sent no video for {limit_s:.2g} s: "
                    "check that it is sending, and its format"
                )
        return None

    def _raise_any_error(self) -> None:
        # Also discards every other message, which would otherwise pile up.
        if message := self._pipeline.get_bus().pop_filtered(Gst.MessageType.ERROR):
            error, details = message.parse_error()
            # The first line of the details is a place in GStreamer's source.
            reason = " ".join([error.message, *(details or "").splitlines()[1:]]).rstrip(".")
            raise SourceLost(
                f"{self._label} failed ({without_passwords(reason)}): "
                "check the source and its options"
            )
