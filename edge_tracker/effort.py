"""How readily the tracker spends time on the expert."""

from typing import NamedTuple


class Effort(NamedTuple):
    price: float  # what the policy is told that a call costs; it was trained on -3 to 5
    # The expert must see the target this often anyway, to keep its memory and the size fresh.
    most_frames_unchecked: float


EFFORTS = {
    "fast": Effort(price=3.0, most_frames_unchecked=14),
    "balanced": Effort(price=1.0, most_frames_unchecked=8),
    "accurate": Effort(price=-2.0, most_frames_unchecked=2),
}
