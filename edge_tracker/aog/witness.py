"""The And-Or graph's work in `method="hybrid"`: a second opinion, and the whole-frame search."""

from collections.abc import Iterable
from typing import NamedTuple

from edge_tracker.aog.candidates import Candidate
from edge_tracker.aog.part_model import Capacity, PartModel
from edge_tracker.geometry import Box, View
from edge_tracker.runtime.frame import Frame
from edge_tracker.scout import Proposal, Scout

CAPACITY = Capacity(bins_per_cell=2, positives=28, negatives=56, first_windows=3)

_PARSED_PROPOSALS = 4
_PARSED_NEIGHBOURS = 3
_CLOSE_CALL = 0.6  # in the scout's score
_GRAPH_WEIGHT = 8.0  # against the scout's score, in ranking proposals
_LOOKALIKE_SHARE = 0.65  # of the scout's score for the target itself
_CHANGES_FOR_A_LESSON = 24


class Opinion(NamedTuple):
    box: Box
    support: float  # the best parse's score, as a share of what the target usually gets
    colour_match: float
    parts: tuple[Box, ...]

    @property
    def seen_share(self) -> float:
        return sum(part.w * part.h for part in self.parts) / (self.box.w * self.box.h)


class Witness:
    def __init__(self, scout: Scout, frame: Frame, view: View, box: Box) -> None:
        self.model = PartModel(view, box, Box(0, 0, frame.width, frame.height), CAPACITY)
        self.scout = scout
        scout.select(frame, box)
        self._shown = box, self.examine(view, box).parts

    def examine(self, view: View, box: Box) -> Opinion:
        model, (best,) = self.model, self.model.best_at(view, [box], 1)
        return Opinion(
            box,
            best.score / model.usual_score,
            model.colour_match(best),
            model.parts(best, is_target=False),
        )

    def show(self, opinion: Opinion) -> None:
        """The opinion was of the target, so its parts are the ones to report."""
        if opinion.parts:
            self._shown = opinion.box, opinion.parts

    def parts_of(self, box: Box) -> tuple[Box, ...]:
        """The last parse's parts, moved with the box since."""
        parsed, parts = self._shown
        return tuple(part.carried(parsed, box) for part in parts)

    def learn(self, frame: Frame, view: View, box: Box, elapsed_s: float) -> None:
        """The target is surely at `box`, this long after the last lesson."""
        (own,) = self.model.best_at(view, [box], 0)
        self.model.note_usual(own, elapsed_s)
        self.model.examples.label(own, own.example, True)
        self._shown = box, self.model.parts(own)
        self.scout.learn(frame, box)

    def survey(self, frame: Frame, view: View, box: Box) -> list[Box]:
        """Learn what is around the target as negatives. Returns those that could pass for it."""
        found = self.scout.propose(frame, box, self.scout.tile_around(box), _PARSED_NEIGHBOURS + 1)
        own = max((p.score for p in found if p.box.meets(box)), default=0.0)
        others = [p for p in found if not p.box.meets(box)]
        self.model.teach_negatives(self._parsed(view, others), box)
        # Not by the graph's score, which falls once it has learned them.
        return [other.box for other in others if other.score > _LOOKALIKE_SHARE * own]

    def best(self, view: View, proposals: Iterable[Proposal]) -> Box | None:
        """The likeliest place. The graph decides between those that the scout finds about equal."""
        few = sorted(proposals, reverse=True)[:_PARSED_PROPOSALS]
        few = [one for one in few if one.score > few[0].score - _CLOSE_CALL]
        if len(few) < 2:
            return few[0].box if few else None
        pairs = zip(few, self._parsed(view, few), strict=True)
        return max((p.score + _GRAPH_WEIGHT * c.score, c.box) for p, c in pairs)[1]

    def study(self, is_urgent: bool) -> None:
        """Take one short step of learning, if there is enough to learn."""
        self.model.study(1, 1 if is_urgent else _CHANGES_FOR_A_LESSON)

    def _parsed(self, view: View, proposals: list[Proposal]) -> list[Candidate]:
        return self.model.best_at(view, [p.box for p in proposals], 1) if proposals else []
