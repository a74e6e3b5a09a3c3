"""The tracking environment: a batch of agents, each following its own clip."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from export.networks.agents import Observation, move
from export.training.overlap import iou_and_giou

# Standard deviations in box sizes, for centre and size.
_SELECTION_ERROR = (0.035, 0.035, 0.05, 0.05)
_EXPERT_ERROR = (0.03, 0.03, 0.045, 0.045)
_LARGEST_JOLT = 1.5


class Environment:
    """Takes a batch of `draw_clip`'s clips. Boxes are centre and size.

    The patches are centred on the object, so its motion is made up here: `shakiness` is the usual
    miss of the motion model, in box sizes. Each clip is given to `siblings` agents in a row, and
    they meet the same luck.
    """

    def __init__(
        self, observation: Observation, clips: Sequence[Tensor], shakiness: float, siblings: int = 1
    ) -> None:
        patches, truth, visible = clips
        self._observation, self._patches, self._siblings = observation, patches, siblings
        self._truth = truth.repeat_interleave(siblings, 0)
        self._visible = visible.repeat_interleave(siblings, 0)
        own = torch.empty_like(truth[:, 0, :1]).exponential_().repeat_interleave(siblings, 0)
        self._jolt_size = own * truth.new_tensor([shakiness, shakiness, 0, 0])
        axis = (
            torch.arange(observation.crop_px, device=truth.device) + 0.5
        ) / observation.crop_px - 0.5
        self._grid = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), 2) * observation.context
        self._show(0)

    @property
    def frames_left(self) -> int:
        return self._truth.shape[1] - 1 - self.frame

    @property
    def seen_throughout(self) -> Tensor:
        return self._visible[:, : self.frame + 1].all(1)

    def selection(self) -> Tensor:
        """The box that a user draws."""
        return self._near_truth(_SELECTION_ERROR)

    def carried(self, boxes: Tensor) -> Tensor:
        """Where the last frame's boxes would be if they had moved and scaled with the object."""
        before, now = self._truth[:, self.frame - 1], self._truth[:, self.frame]
        return boxes * (now[:, 2:] / before[:, 2:]).repeat(1, 2)

    def demonstration(self) -> Tensor:
        """The expert's box. It is simulated, so that the agents suit any expert."""
        return self._near_truth(_EXPERT_ERROR)

    def next_frame(self, boxes: Tensor) -> Tensor:
        """Returns where the last frame's boxes lie in the new one."""
        self._show(self.frame + 1)
        return move(boxes, (self._luck() * self._jolt_size).clamp(-_LARGEST_JOLT, _LARGEST_JOLT))

    def observe(self, boxes: Tensor) -> Tensor:
        """The features of the paper's phi: the current frame over `context` times each box."""
        boxes = boxes.detach()[:, None, None]
        grid = boxes[..., :2] + self._grid * boxes[..., 2:]
        return self._observation(
            F.grid_sample(self._pixels, grid, padding_mode="reflection", align_corners=False)
        )

    def iou(self, boxes: Tensor) -> Tensor:
        """It is 0 while the object is hidden."""
        return iou_and_giou(boxes, self._truth[:, self.frame])[0] * self._visible[:, self.frame]

    def _show(self, frame: int) -> None:
        self.frame = frame
        pixels = self._patches[:, frame].permute(0, 3, 1, 2).contiguous() / 127.5 - 1
        self._pixels = pixels.repeat_interleave(self._siblings, 0)

    def _luck(self) -> Tensor:
        return torch.randn_like(self._truth[:: self._siblings, 0]).repeat_interleave(
            self._siblings, 0
        )

    def _near_truth(self, error: tuple[float, ...]) -> Tensor:
        return move(self._truth[:, self.frame], self._luck() * self._truth.new_tensor(error))
