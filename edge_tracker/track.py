"""What is known of a target between frames: its state, its motion and the camera's."""

import math

from edge_tracker.camera import CameraMotion
from edge_tracker.confidence import Clues
from edge_tracker.geometry import Box, View
from edge_tracker.motion import Motion
from edge_tracker.result import Action, Result, State
from edge_tracker.runtime.frame import Frame

LOST_AFTER_S = 2.0


class Track:
    def __init__(self, frame: Frame, box: Box) -> None:
        self.motion = Motion(box, frame.width, frame.height)
        self.picture = Box(0, 0, frame.width, frame.height)
        self.state = State.TRACKING
        self.time_s = self.unseen_s = 0.0
        self.unbroken_s = math.inf  # since the target was last found again
        self.was_resized = False  # whether this frame's size differs from the last one's
        self.clues: Clues | None = None  # behind the last result's confidence
        self.panned_px = 0.0, 0.0  # how far the camera has moved the prediction in this frame
        self._camera = CameraMotion(self.picture)

    def advance(self, frame: Frame, view: View, elapsed_s: float) -> Box:
        """Begin a frame. Returns where the target is expected."""
        self.time_s += elapsed_s
        self.unbroken_s += elapsed_s
        self.panned_px, self.was_resized = (
            (0.0, 0.0),
            self.motion.fit_frame(frame.width, frame.height),
        )
        if self.was_resized:
            self.picture = Box(0, 0, frame.width, frame.height)
            self._camera = CameraMotion(self.picture)
        if self.state is State.COASTING:
            self._follow_camera(view)
        return self.motion.predict(elapsed_s)

    def _follow_camera(self, view: View) -> None:
        self.panned_px = self._camera.surprise(view, self.motion.box, self.time_s)
        self.motion.correct_to(self.motion.box.shifted(*self.panned_px))

    def see(self, view: View) -> None:
        """The target is at `motion.box`."""
        self.state, self.unseen_s = State.TRACKING, 0.0
        self._camera.note(view, self.time_s)

    def miss(self, view: View, elapsed_s: float) -> None:
        self.motion.coast(elapsed_s)
        if self.state is State.TRACKING:
            self._follow_camera(view)
        self.unseen_s, self.unbroken_s = self.unseen_s + elapsed_s, 0.0
        self.state = State.LOST if self.unseen_s > LOST_AFTER_S else State.COASTING

    def result(
        self, clues: Clues, actions: tuple[Action, ...] = (), parts: tuple[Box, ...] = ()
    ) -> Result:
        self.clues = clues
        if self.state is State.LOST:
            return Result(State.LOST, None, 0.0, actions)
        size = int(self.picture.w), int(self.picture.h)
        in_frame = tuple(p for part in parts if min((p := part.clipped(*size))[2:]) > 0)
        return Result(
            self.state, self.motion.box.clipped(*size), clues.confidence, actions, in_frame
        )
