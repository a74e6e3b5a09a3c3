"""What every source of frames looks like."""

import re
from collections.abc import Generator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, Protocol

from edge_tracker.errors import InputError
from edge_tracker.runtime.frame import Frame

USUAL_FRAMES_PER_SECOND = 30.0  # assumed where a source states no rate


class Captured(NamedTuple):
    """`frame` is only valid until the next one is asked for."""

    frame: Frame
    number: int  # from 0, counting the frames that a live source dropped
    time_s: float  # since the first frame
    arrived_s: float | None = None  # on `time.perf_counter`, if the source is live


class SourceLost(InputError):
    """The source failed or fell silent. A live one may work again once it is reopened."""


@dataclass(frozen=True)
class Mode:
    """What the user insists on. None leaves the choice to the source."""

    size: tuple[int, int] | None = None
    frames_per_second: float | None = None
    format: str | None = None

    @property
    def rate_to_ask_for(self) -> Fraction:
        """Frames a second, as the fraction that caps need."""
        return Fraction(self.frames_per_second or USUAL_FRAMES_PER_SECOND).limit_denominator(1001)


class Source(Protocol):
    @property
    def frames_per_second(self) -> float:
        """Final once the first frame has come."""

    @property
    def frame_count(self) -> int | None:
        """None if the source is live or does not say."""

    @property
    def is_live(self) -> bool:
        """Whether frames come in real time, wanted or not. Final once the first has come."""

    def frames(self) -> Generator[Captured, None, None]:
        """Close the generator to release the source."""


def without_passwords(text: str) -> str:
    """Hide the credentials in any URL or launch line, even a mistyped one, for a message."""
    text = re.sub(r"(?<=://)[^/:]*:.*@|[^\s/:'\"]+:(?![/\s])\S*@", "***@", text)
    secret = r"""("[^"]*"|'[^']*'|[^\s&]+)"""
    return re.sub(rf"(?i)(pass(?:word|wd|phrase)?|pwd?|token)={secret}", r"\1=***", text)
