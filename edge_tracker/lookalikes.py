"""Where objects are that were seen beside the target, and so cannot be it."""

from typing import NamedTuple

from edge_tracker.geometry import Box

_MOST = 6
_FORGOTTEN_AFTER_S = 4.0
# One that is suddenly this much more like the target is the target, come out from behind it.
_EVIDENCE_GAIN = 3.0


class _Lookalike(NamedTuple):
    box: Box
    beside: Box | None  # the target at the time, which it may have kept up with since
    evidence: float
    seen_s: float

    def is_at(self, box: Box, target: Box) -> bool:
        kept_up = self.box.carried(self.beside, target) if self.beside else self.box
        return box.meets(self.box) or box.meets(kept_up)


class Lookalikes:
    def __init__(self) -> None:
        self._known: list[_Lookalike] = []

    def places(self, time_s: float) -> list[Box]:
        """Where each was last seen, the stalest first."""
        self._forget_stale(time_s)
        return [known.box for known in self._known]

    def note(self, box: Box, evidence: float, target: Box, time_s: float) -> None:
        others = [known for known in self._known if not known.is_at(box, target)]
        self._known = [*others[1 - _MOST :], _Lookalike(box, target, evidence, time_s)]

    def clear_from(self, target: Box) -> None:
        """The target is surely here, so whatever was seen here has moved on."""
        self._known = [
            known._replace(box=known.box.carried(known.beside, target), beside=target)
            if known.beside and known.box.meets(target)
            else known
            for known in self._known
            if known.beside or not known.box.meets(target)
        ]

    def pan(self, right_px: float, down_px: float) -> None:
        self._known = [
            k._replace(
                box=k.box.shifted(right_px, down_px),
                beside=k.beside and k.beside.shifted(right_px, down_px),
            )
            for k in self._known
        ]

    def explain(self, box: Box, evidence: float, target: Box, time_s: float) -> bool:
        """Whether one of them is at `box`. If so, it is followed there."""
        self._forget_stale(time_s)
        for known in self._known:
            if known.is_at(box, target) and evidence < known.evidence + _EVIDENCE_GAIN:
                self._known.remove(known)
                self._known.append(_Lookalike(box, None, max(evidence, known.evidence), time_s))
                return True
        return False

    def _forget_stale(self, time_s: float) -> None:
        self._known = [k for k in self._known if time_s - k.seen_s < _FORGOTTEN_AFTER_S]
