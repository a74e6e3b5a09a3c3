"""Decides whether a finding is the target. The less its place says, the more it must show."""

import math
from collections import deque
from enum import Enum, auto
from typing import NamedTuple

from edge_tracker.aog.witness import Opinion, Witness
from edge_tracker.experts.protocol import Finding
from edge_tracker.geometry import View
from edge_tracker.identity import Identity
from edge_tracker.lookalikes import Lookalikes
from edge_tracker.track import Track

SCORE_OF_A_TRACE = 0.2


class Link(Enum):
    """What ties a finding to the last sighting."""

    FOLLOWED = auto()  # the actor followed the target there
    TRACED = auto()  # the expert has seen a trace of it in every frame since
    NEAR = auto()  # it is about where the target should be
    NONE = auto()


_LINKED = (Link.FOLLOWED, Link.TRACED)


class Verdict(NamedTuple):
    is_target: bool
    evidence: float
    is_sure: bool = False  # enough to learn from, and to leave the target to the actor
    is_partly_hidden: bool = False
    is_trace: bool = False  # not enough, but it may be a glimpse of the target


# Evidence, as `Identity` measures it. What is needed rises from the first to the second of each
# pair, to stay above whatever else the scene has shown.
_NEEDED = {
    Link.FOLLOWED: (-7.5, -7.5),
    Link.TRACED: (-6.5, -6.5),
    Link.NEAR: (-4.2, -2.5),
    Link.NONE: (-4.5, -1.0),
}
_ABOVE_OTHERS = 2.0
_SURE = -4.5
_CERTAIN = -1.5
_BRIEF_ABSENCE_S = 0.3
_PROBATION_S = 1.5
_WORTH_REMEMBERING = -4.5
_LIKENESS_TO_BE_SURE = 0.55

# A target that faded has gone behind something. It cannot be far away this soon.
_FADED_BELOW = -3.0
_HIDING_S = 0.8
_FAINT_BELOW = -5.0
# Until the search has been round the frame, nothing is known of what else is in it.
_FIRST_ROUND_S = 1.0
# The target's own first glimpses, as it comes back, must not count against it.
_GRACE_S = 0.7
_MOST_REJECTIONS = 300

# The graph is only asked where its vote could change the verdict.
_LARGEST_VOTE = 1.5
_SUPPORT_WEIGHT, _USUAL_SUPPORT, _MOST_SUPPORT = 1.5, 0.8, 1.2
_COLOUR_WEIGHT, _USUAL_COLOUR = 6.0, 0.85
_SHARE_TO_HOLD = 0.33  # of a followed target's area, in parts that are in view


def _vote(opinion: Opinion) -> float:
    vote = _SUPPORT_WEIGHT * (min(opinion.support, _MOST_SUPPORT) - _USUAL_SUPPORT)
    vote += _COLOUR_WEIGHT * (opinion.colour_match - _USUAL_COLOUR)
    return max(-_LARGEST_VOTE, min(vote, _LARGEST_VOTE))


class Judge:
    def __init__(self, first: Finding, track: Track, witness: Witness | None) -> None:
        self.identity, self.lookalikes = Identity(first), Lookalikes()
        self._track, self._witness = track, witness
        self._rejections: deque[tuple[float, float]] = deque(maxlen=_MOST_REJECTIONS)
        self._probation_ends_s = self._last_evidence = 0.0

    def weigh(self, view: View, found: Finding, link: Link) -> Verdict:
        track, evidence = self._track, self.identity.evidence(found)
        if found.score < SCORE_OF_A_TRACE or (
            link is not Link.FOLLOWED
            and self.lookalikes.explain(found.box, evidence, track.motion.box, track.time_s)
        ):
            return Verdict(False, evidence)
        needed, is_linked = self._needed(link), link in _LINKED
        if link is Link.NEAR and self._is_faint and not found.box.overlap(track.motion.box):
            needed = _CERTAIN  # anything beside a faint target outshines it
        if link is Link.NONE and evidence < needed:
            self._rejections.append((track.time_s, evidence))
        if self._witness and abs(evidence - needed) < _LARGEST_VOTE:
            box = found.box if link is Link.NONE else track.motion.box.centred_on(found.box)
            opinion = self._witness.examine(view, box)
            # The graph is less forgiving than the expert of a target that turns or changes shape.
            evidence += max(_vote(opinion), 0.0 if is_linked else -_LARGEST_VOTE)
            is_held = (
                link is Link.FOLLOWED and evidence < needed and opinion.seen_share >= _SHARE_TO_HOLD
            )
            if is_held or evidence >= needed:
                self._witness.show(opinion)
            if is_held:
                self._last_evidence = evidence
                return Verdict(True, evidence, is_partly_hidden=True)
        if evidence < needed:
            if link is Link.FOLLOWED:
                self._last_evidence = evidence  # it faded between two of the expert's calls
            return Verdict(False, evidence, is_trace=True)
        self._last_evidence = evidence
        if evidence >= _CERTAIN:
            self._probation_ends_s = 0.0
        elif not is_linked and track.unseen_s > _BRIEF_ABSENCE_S:
            self._probation_ends_s = track.time_s + _PROBATION_S
        is_sure = evidence >= _SURE and self.identity.likeness(found) >= _LIKENESS_TO_BE_SURE
        return Verdict(True, evidence, is_sure and not self.is_on_probation)

    @property
    def is_on_probation(self) -> bool:
        """Whether what has been taken for the target again may yet lose to something better."""
        return self._track.time_s < self._probation_ends_s

    def note_sighting(self, found: Finding) -> None:
        """The finding is surely the target."""
        self._rejections.clear()  # some may have been of the target itself
        self.identity.learn(found)
        self.lookalikes.clear_from(self._track.motion.box)

    def note_other(self, found: Finding) -> None:
        """The target is in sight somewhere else."""
        if (evidence := self.identity.evidence(found)) > _WORTH_REMEMBERING:
            self.identity.learn_other(found)
            self.lookalikes.note(found.box, evidence, self._track.motion.box, self._track.time_s)

    @property
    def _is_faint(self) -> bool:
        return self._track.unseen_s < _BRIEF_ABSENCE_S and self._last_evidence < _FAINT_BELOW

    def _needed(self, link: Link) -> float:
        if self.is_on_probation and link in _LINKED:
            return _NEEDED[Link.NONE][0]
        track, (least, most) = self._track, _NEEDED[link]
        if link is Link.NONE and track.unseen_s < _HIDING_S and self._last_evidence < _FADED_BELOW:
            return math.inf
        if least == most or (link is Link.NONE and track.unseen_s < _FIRST_ROUND_S):
            return most
        earlier = (shown for time_s, shown in self._rejections if time_s < track.time_s - _GRACE_S)
        return min(max(max(earlier, default=-math.inf) + _ABOVE_OTHERS, least), most)
