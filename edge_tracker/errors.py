"""Failures that a user can cure. Each message is one line that names the cause and the cure."""


class EdgeTrackError(Exception):
    """The base of every error that edge-track raises on purpose."""


class InputError(EdgeTrackError, ValueError):
    """A box, frame, file or option cannot be used as given."""


class BackendError(EdgeTrackError, RuntimeError):
    """TensorRT, CUDA or GStreamer is missing, or failed."""

    def __str__(self) -> str:
        return ": ".join(self.args)

    @property
    def cause(self) -> str:
        """The first argument. The second, if there is one, is the cure."""
        return str(self.args[0])
