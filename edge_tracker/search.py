"""Where the expert looks: closely, widely, and all over the frame for a missing target."""

import itertools
import math
from collections.abc import Iterator

from edge_tracker.aog.witness import Witness
from edge_tracker.experts.protocol import Expert, Finding
from edge_tracker.geometry import Box, View, even_window
from edge_tracker.judge import SCORE_OF_A_TRACE
from edge_tracker.lookalikes import Lookalikes
from edge_tracker.result import State
from edge_tracker.runtime.frame import Frame
from edge_tracker.scout import Scout, tile_cost
from edge_tracker.sweep import sweep
from edge_tracker.track import Track

_RIVAL_SCORE = 0.5
_PAST_BOXES = 0.3
_WIDE_ZOOM = 1.6
_OFF_CENTRE_SIDES = 0.2
_OFF_AREA = 1.6
_SCORE_FOR_A_SECOND_LOOK = 0.35
_SWEEP_SPACING_SIDES = 0.75

_WHOLE_FRAME_AFTER_S = 0.25
_SCALES = (1.0, 1.5, 1.0, 0.65)  # of the last size, for each round of the frame
_PROPOSALS_PER_TILE = 4
_NOT_AGAIN_WITHIN_S = 0.8
# The budget is counted in work and not by the clock, so that a file always gives the same result.
_TILE_COST_PER_FRAME = {State.COASTING: 2, State.LOST: 4, State.TRACKING: 2}
_MOST_TILES_FOR_A_SMALLER_SIZE = 12
_SCOUTING_EVERY_S = 0.06
_SWEEPING_EVERY_S = {State.COASTING: 0.12, State.LOST: 0.45, State.TRACKING: math.inf}


def is_off_centre(box: Box, expected: Box) -> bool:
    (x, y), (middle_x, middle_y), window = box.centre, expected.centre, even_window(expected)
    return math.hypot((x - middle_x) / window.w, (y - middle_y) / window.h) > _OFF_CENTRE_SIDES


def strong_rival(found: Finding) -> Finding | None:
    """A second object in the window that is worth a look of its own."""
    return found.rival if found.rival and found.rival.score > _RIVAL_SCORE else None


class Search:
    def __init__(
        self, expert: Expert, track: Track, witness: Witness | None, lookalikes: Lookalikes
    ) -> None:
        self._expert, self._track = expert, track
        self._witness, self._lookalikes = witness, lookalikes
        self.restart()

    def restart(self) -> None:
        self._places = self._sweep()
        self._tiles = self._tiling(self._witness.scout) if self._witness else iter(())
        self._since_scouting_s = self._since_sweeping_s = 0.0
        self._is_lookalikes_turn = itertools.cycle((False, True))
        self._tried: list[tuple[Box, float]] = []

    def closely(self, frame: Frame, place: Box) -> Finding:
        """Near a window's edge, or at another size, an object is only seen well a second time."""
        found = self._expert.look(frame, place, 1.0)
        growth = found.box.w * found.box.h / (place.w * place.h)
        is_off = is_off_centre(found.box, place) or not 1 / _OFF_AREA < growth < _OFF_AREA
        if is_off and found.score > _SCORE_FOR_A_SECOND_LOOK:
            return self._expert.look(frame, found.box, 1.0)
        return found

    def widely(self, frame: Frame, place: Box, rejected: Finding | None) -> Finding | None:
        """A wide look, and a close one at anything new in it."""
        glimpse = self._expert.look(frame, place, _WIDE_ZOOM)
        apart_px = glimpse.box.distance_to(rejected.box) if rejected else math.inf
        if glimpse.score <= SCORE_OF_A_TRACE or apart_px < math.sqrt(place.w * place.h) / 2:
            return None
        return self.closely(frame, place.centred_on(glimpse.box))

    def beside_target(self, frame: Frame, place: Box) -> Finding | None:
        """Another object. Aimed a little past it, for the expert not to prefer a close target."""
        target = self._track.motion.box
        past = _PAST_BOXES * math.sqrt(target.w * target.h) / max(target.distance_to(place), 1)
        found = self._expert.look(frame, target.centred_on(target.towards(place, 1 + past)), 1.0)
        return None if found.box.meets(target) else found

    def elsewhere(
        self, frame: Frame, view: View, rejected: Finding | None, elapsed_s: float
    ) -> Finding | None:
        """One frame's share of the search. The kinds of work take turns, to bound its time."""
        track, witness = self._track, self._witness
        self._since_scouting_s += elapsed_s
        self._since_sweeping_s += elapsed_s
        if witness:
            is_early = 0 < track.unseen_s <= _WHOLE_FRAME_AFTER_S
            sweep_late_s = self._since_sweeping_s - _SWEEPING_EVERY_S[track.state]
            if is_early and self._since_sweeping_s < 1.5 * elapsed_s:
                # A small, fast target can cross several of the expert's windows in one frame.
                tile = witness.scout.tile_around(track.motion.box)
                return self._at_best_proposal(frame, view, witness, track.motion.box, [tile])
            # Where frames are too far apart for both, sweeping waits a few more of them.
            is_scouts_turn = (
                self._since_scouting_s >= _SCOUTING_EVERY_S and sweep_late_s < 3 * elapsed_s
            )
            if is_scouts_turn and not is_early:
                self._since_scouting_s = 0.0
                return self._at_best_proposal(frame, view, witness, *next(self._tiles))
            witness.study(is_urgent=True)
            if sweep_late_s < 0 and not is_early:
                return None
        self._since_sweeping_s = 0.0
        if next(self._is_lookalikes_turn) and (places := self._lookalikes.places(track.time_s)):
            return self._expert.look(frame, places[0], 1.0)
        return self.widely(frame, next(self._places), rejected)

    def _at_best_proposal(
        self, frame: Frame, view: View, witness: Witness, box: Box, tiles: list[Box]
    ) -> Finding | None:
        time_s = self._track.time_s
        self._tried = [(b, at_s) for b, at_s in self._tried if time_s - at_s < _NOT_AGAIN_WITHIN_S]
        proposals = [
            proposal
            for tile in tiles
            for proposal in witness.scout.propose(frame, box, tile, _PROPOSALS_PER_TILE)
            if not any(proposal.box.meets(tried) for tried, _ in self._tried)
        ]
        if not (place := witness.best(view, proposals)):
            return None
        self._tried.append((place, time_s))
        if self._track.state is State.LOST:
            return self.closely(frame, place)
        return self._expert.look(frame, place, 1.0)  # the frame has had a look already

    def _sweep(self) -> Iterator[Box]:
        track = self._track
        while True:
            box = track.motion.box
            spacing_px = even_window(box).grown(_SWEEP_SPACING_SIDES)[2:]
            rings = None if track.state is State.LOST else 1
            yield from sweep(box, spacing_px, track.picture, rings)

    def _tiling(self, scout: Scout) -> Iterator[tuple[Box, list[Box]]]:
        """A size of target, and one frame's tiles. A smaller size is only tried if it is cheap."""
        motion = self._track.motion
        while True:
            for scale in _SCALES:
                box = motion.in_frame(motion.box.grown(scale))
                tiles = list(scout.tiles(box, self._track.picture))
                if scale >= 1 or len(tiles) <= _MOST_TILES_FOR_A_SMALLER_SIZE:
                    each = _TILE_COST_PER_FRAME[self._track.state] // tile_cost(box)
                    yield from ((box, tiles[n : n + each]) for n in range(0, len(tiles), each))
