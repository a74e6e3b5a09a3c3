"""Runs a GStreamer pipeline and hands over its frames."""

import itertools
import threading
import time
from collections.abc import Generator

from edge_tracker.errors import InputError
from edge_tracker.video.gst import Gst, GstObject
from edge_tracker.video.gst_frames import FrameMapper
from edge_tracker.video.handover import Handover
from edge_tracker.video.source import USUAL_FRAMES_PER_SECOND, Captured, without_passwords

SINK_NAME = "edge_track_frames"
SILENCE_LIMIT_S = 10.0

_POLL_S = 0.05


class PipelineSource:
    """`pipeline` ends in an appsink named SINK_NAME. `label` names it in messages.

    A camera or a stream is `endless`: if it stops, it has failed. With `paced`, a pipeline that
    is not live plays in real time as if it were.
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
        self._endless, self._paced = endless, paced

    def frames(self) -> Generator[Captured, None, None]:
        is_live = self._pipeline.set_state(Gst.State.PAUSED) == Gst.StateChangeReturn.NO_PREROLL
        is_live |= self._endless
        handover = Handover[tuple[GstObject, int]](is_live or self._paced)
        try:
            self._play(handover, in_real_time=self._paced and not is_live)
            mapper = first_ns = None
            while arrival := self._wait(handover):
                sample, number = arrival
                if mapper is None or not mapper.caps.is_equal(sample.get_caps()):
                    mapper = FrameMapper(sample.get_caps())
                    self.frames_per_second = mapper.frames_per_second or self.frames_per_second
                stamp_ns = sample.get_buffer().pts
                if stamp_ns == Gst.CLOCK_TIME_NONE:
                    stamp_ns = number / self.frames_per_second * Gst.SECOND
                first_ns = stamp_ns if first_ns is None else first_ns
                with mapper.mapped(sample) as frame:
                    yield Captured(frame, number, (stamp_ns - first_ns) / Gst.SECOND)
        finally:
            handover.close()
            self._pipeline.set_state(Gst.State.NULL)

    def _play(self, handover: Handover[tuple[GstObject, int]], in_real_time: bool) -> None:
        numbers = itertools.count()

        def hand_over(sink: GstObject) -> GstObject:
            if sample := sink.emit("pull-sample"):
                handover.put((sample, next(numbers)))
            return Gst.FlowReturn.OK

        sink = self._pipeline.get_by_name(SINK_NAME)
        sink.connect("new-sample", hand_over)
        sink.connect("eos", lambda _: handover.close())
        sink.set_property("sync", in_real_time)
        self._raise_any_error()
        self._pipeline.set_state(Gst.State.PLAYING)

    def _wait(self, handover: Handover[tuple[GstObject, int]]) -> tuple[GstObject, int] | None:
        """The next sample and its number, or None at the end."""
        deadline_s = time.monotonic() + SILENCE_LIMIT_S
        while not self._stop.is_set():
            ended = handover.closed
            arrival = handover.take(_POLL_S)
            self._raise_any_error()
            if arrival:
                return arrival
            if ended and not self._endless:
                break
            if ended:
                raise InputError(
                    f"{self._label} stopped sending video: check its power and its connection"
                )
            if time.monotonic() > deadline_s:
                raise InputError(
                    f"{self._label} sent no video for {SILENCE_LIMIT_S:g} s: "
                    "check that it is sending, and its format"
                )
        return None

    def _raise_any_error(self) -> None:
        # Also discards every other message, which would otherwise pile up.
        if message := self._pipeline.get_bus().pop_filtered(Gst.MessageType.ERROR):
            error, details = message.parse_error()
            # The first line of the details is a place in GStreamer's source.
            reason = " ".join([error.message, *(details or "").splitlines()[1:]]).rstrip(".")
            raise InputError(
                f"{self._label} failed ({without_passwords(reason)}): "
                "check the source and its options"
            )
