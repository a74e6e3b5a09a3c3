"""PACNet's expert: a wider search against the remembered target."""

from typing import NamedTuple

from edge_tracker.geometry import Box, search_side
from edge_tracker.runtime.frame import Frame
from edge_tracker.runtime.program import Copy, Crop, Infer, Program, Runtime

# The first frame is also seen off centre, in window sides, to learn more of the surroundings.
_FIRST_VIEWS = ((0.0, 0.0), (0.24, 0.23), (-0.25, -0.24), (0.23, -0.25), (-0.24, 0.25))
_SETTLING_ROUNDS = 5


class Finding(NamedTuple):
    box: Box
    score: float  # the IoU with the target that the expert expects of the box


class Expert:
    def __init__(self, runtime: Runtime) -> None:
        self._tensors = runtime.host
        look = (Crop("window", "search_crop"), Infer("expert"))
        memory = ("templates", "moments", "classifier")
        keep = [Copy(f"next_{name}", name) for name in memory]
        self._look = runtime.prepare(Program(look, ("window", "prior"), ("finding",)))
        self._learn = runtime.prepare(Program((Infer("memory"), *keep), ("lesson",)))
        self._keep_as_first = runtime.prepare(Program((Copy("moments", "first_moments"),)))
        self._memory = (*memory, "first_moments")
        self._forget = runtime.prepare(Program((), self._memory))

    def select(self, frame: Frame, box: Box) -> None:
        """Forget any earlier target and remember this one."""
        for name in self._memory:
            self._tensors[name].fill(0)
        self._forget(frame, box)
        side = search_side(box.w, box.h)
        for count, (right, down) in enumerate(_FIRST_VIEWS, 1):
            self.look(frame, box._replace(x=box.x + right * side, y=box.y + down * side))
            self._teach(frame, box, 1 / count, 1 / count, 1 / count)
        self._keep_as_first(frame, box)
        # Each lesson takes only a few solver steps, and the first ones start far off.
        for _ in range(_SETTLING_ROUNDS):
            self._teach(frame, box, 0, 0, 0)

    def look(
        self, frame: Frame, expected: Box, trust: float = 0.0, zoom_out: float = 1.0
    ) -> Finding:
        """Search around a box. `trust`, 0 to 1, is how much nearness to it counts."""
        side = search_side(expected.w, expected.h) * zoom_out
        window = Box.around(*expected.centre, side, side)
        self._tensors["window"][0] = window.centre_and_size
        self._tensors["prior"][0] = (*expected.centre_and_size, trust)
        self._look(frame, window)
        *box, score = self._tensors["finding"][0].tolist()
        return Finding(Box.around(*box), score)

    def learn(self, frame: Frame, box: Box, template_rate: float, classifier_rate: float) -> None:
        """Remember that the target was at `box` in the last look."""
        self._teach(frame, box, 0, template_rate, classifier_rate)

    def _teach(self, frame: Frame, box: Box, *rates: float) -> None:
        self._tensors["lesson"][0] = (*box.centre_and_size, *rates)
        self._learn(frame, box)
