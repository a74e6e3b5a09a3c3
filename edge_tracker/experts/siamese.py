"""Our expert: a Siamese search against the first template, a recent one, and a classifier."""

import math

from edge_tracker.experts.protocol import Finding
from edge_tracker.geometry import Box, even_window
from edge_tracker.runtime.frame import Frame
from edge_tracker.runtime.program import Copy, Crop, Infer, Program, Runtime

NETWORKS = ("expert", "memory")
TARGET_PX = 48  # the side of a square target in the crop

# The first frame is also seen off centre, in window sides, to learn more of the surroundings.
_FIRST_VIEWS = ((0.0, 0.0), (0.24, 0.23), (-0.25, -0.24), (0.23, -0.25), (-0.24, 0.25))
_SETTLING_ROUNDS = 5
_MEMORY = ("templates", "moments", "classifier", "first_moments")
_TRUST_IN_PLACE = 0.5  # the share of its rank that a distant candidate loses
# Slow: a quick memory learns the tracker's own mistakes.
_TEMPLATE_RATE_PER_FRAME = 0.025
_CLASSIFIER_RATE_PER_FRAME = 0.01
_FRAMES_BETWEEN_LESSONS = 6
# Where the network boxes the first frame otherwise than the user did, this share of the difference
# is made up in every later box.
_USERS_WAY_SHARE = 0.7
_LEAST_AGREEMENT_IOU = 0.5
_UNIT = Box(-0.5, -0.5, 1, 1)  # the window, to the networks


class SiameseExpert:
    def __init__(self, runtime: Runtime) -> None:
        self._tensors = runtime.host
        self._window_share = self._tensors["search_crop"].shape[-1] / (4 * TARGET_PX)
        self._users_way = _UNIT  # the box to report, within the network's
        look = (Crop("window", "search_crop"), Infer("expert"))
        keep = [Copy(f"next_{name}", name) for name in _MEMORY[:-1]]
        findings = ("finding", "rival", "descriptor")
        self._look = runtime.prepare(Program(look, ("window", "prior"), findings))
        self._learn = runtime.prepare(Program((Infer("memory"), *keep), ("lesson",)))
        self._keep_as_first = runtime.prepare(Program((Copy("moments", "first_moments"),)))
        self._send_memory = runtime.prepare(Program((), _MEMORY))

    def select(self, frame: Frame, box: Box) -> None:
        self._users_way, self._frames_unlearned = _UNIT, 0
        for name in _MEMORY:
            self._tensors[name].fill(0)
        self._send_memory(frame, box)
        _, _, w, h = even_window(box).grown(self._window_share)
        for count, (right, down) in enumerate(_FIRST_VIEWS, 1):
            self.look(frame, box.shifted(right * w, down * h), 1.0)
            self._teach(frame, box, 1 / count, 1 / count, 1 / count)
        self._keep_as_first(frame, box)
        # Each lesson takes only a few solver steps, and the first ones start far off.
        for _ in range(_SETTLING_ROUNDS):
            self._teach(frame, box, 0, 0, 0)
        own = self.look(frame, box, 1.0).box
        if own.overlap(box) > _LEAST_AGREEMENT_IOU:
            # Only the size: an offset would be learned, and added again, and so drift.
            sized = _UNIT.towards(box.carried(own, _UNIT), _USERS_WAY_SHARE)
            self._users_way = sized.centred_on(_UNIT)
        else:  # a shape that the network cannot give, such as a line
            self._users_way = box.carried(own, _UNIT)

    def look(self, frame: Frame, expected: Box, zoom_out: float) -> Finding:
        self._window = window = even_window(expected).grown(self._window_share * zoom_out)
        self._tensors["window"][0] = window.centre_and_size
        log_size = math.log(expected.w / window.w), math.log(expected.h / window.h)
        self._tensors["prior"][0, :, 0] = (*log_size, _TRUST_IN_PLACE * (zoom_out == 1))
        self._look(frame, window)
        descriptor = self._tensors["descriptor"][0].copy()
        return Finding(*self._read("finding"), descriptor, Finding(*self._read("rival")))

    def learn(self, frame: Frame, box: Box, frames: int) -> None:
        self._frames_unlearned += frames
        if self._frames_unlearned >= _FRAMES_BETWEEN_LESSONS:
            each = _TEMPLATE_RATE_PER_FRAME, _CLASSIFIER_RATE_PER_FRAME
            self._teach(frame, box, 0, *(1 - (1 - rate) ** self._frames_unlearned for rate in each))
            self._frames_unlearned = 0

    def _read(self, tensor: str) -> tuple[Box, float, float]:
        x, y, w, h, score, likeness = self._tensors[tensor][0].tolist()
        box = Box.around(x, y, w, h).carried(_UNIT, self._window)
        return self._users_way.carried(_UNIT, box), score, likeness

    def _teach(self, frame: Frame, box: Box, *rates: float) -> None:
        self._tensors["lesson"][0] = (*box.carried(self._window, _UNIT).centre_and_size, *rates)
        self._learn(frame, box)
