"""The link that sends the annotated picture out as H.264."""

import logging
from functools import cached_property

from edge_tracker.control.link import Moment
from edge_tracker.control.preview import Preview
from edge_tracker.errors import InputError
from edge_tracker.video.overlay import draw_results
from edge_tracker.video.pictures import Picture, size_within
from edge_tracker.video.source import Mode
from edge_tracker.video.stream_address import StreamAddress
from edge_tracker.video.stream_encoder import Feed, choose_encoder
from edge_tracker.video.stream_outlets import Outlet, RtpSender, RtspServer

_KILOBITS_PER_SECOND = range(100, 100_001)
_KILOBITS_FOR_FULL_HD = 4000

_log = logging.getLogger(__name__)


class VideoStream:
    """Draws and encodes on other threads, which miss frames rather than delay the tracker.

    The first frame sets `size` and `frames_per_second` for good, as players dislike a change.
    """

    def __init__(self, url: str, kilobits_per_second: int = 2500) -> None:
        if kilobits_per_second not in _KILOBITS_PER_SECOND:
            raise InputError(
                f"cannot stream at {kilobits_per_second} kbit/s: "
                f"give {_KILOBITS_PER_SECOND[0]} to {_KILOBITS_PER_SECOND[-1]}"
            )
        self.kilobits_per_second = kilobits_per_second
        self.size, self.frames_per_second = (0, 0), 0.0
        is_full_hd = kilobits_per_second >= _KILOBITS_FOR_FULL_HD
        self._largest = (1920, 1080) if is_full_hd else (1280, 720)
        address, encoder = StreamAddress.parse(url), choose_encoder(kilobits_per_second)
        outlet = RtspServer if address.is_rtsp else RtpSender
        self._outlet: Outlet = outlet(address, encoder.launch_line)
        self.address = self._outlet.address
        self._preview = Preview(self._encode, self._largest)
        _log.info("stream: %s, encoded by %s", self.address.url(), encoder.name)

    def publish(self, moment: Moment) -> None:
        if not self.frames_per_second:
            width, height = size_within(moment.frame, self._largest)
            self.size = width + width % 2, height + height % 2
            self.frames_per_second = moment.frames_per_second
        if self._outlet.encoder():
            self._preview.publish(moment)

    @cached_property
    def _feed(self) -> Feed:
        return Feed(self.size, Mode(frames_per_second=self.frames_per_second).rate_to_ask_for)

    def _encode(self, picture: Picture, moment: Moment) -> None:
        if encoder := self._outlet.encoder():
            draw_results(picture, moment.results, picture.shape[1] / moment.frame.width)
            self._feed.push(encoder, picture)

    def close(self) -> None:
        self._preview.close()
        self._outlet.close()
