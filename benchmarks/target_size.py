"""How time and aliasing depend on the sizes of the frame and the target.

python -m benchmarks.target_size
"""

from collections.abc import Iterator

import cv2
import numpy as np

from edge_tracker import Box, Frame, Tracker, sample_bgr
from edge_tracker.evaluation.latency import Demo, update_seconds
from edge_tracker.video.demo_scene import SIZE

_FRAMES = 200
_CANVASES = {"540p": SIZE, "1080p": (1920, 1080), "4K": (3840, 2160)}
_CROP_PX = 48


def _on_canvas(demo: Demo, size: tuple[int, int]) -> Iterator[Frame]:
    for frame in demo.frames():
        margins = 0, size[1] - frame.height, 0, size[0] - frame.width
        yield Frame(cv2.copyMakeBorder(frame.planes[0], *margins, cv2.BORDER_CONSTANT))


def _times(frames: Iterator[Frame], box: Box) -> str:
    times_ms = 1000 * np.array(list(update_seconds(Tracker(backend="cpu"), frames, box, _FRAMES)))
    return f"median {np.median(times_ms):.3f} ms, mean {times_ms.mean():.3f} ms"


def _aliasing(target_px: int, most_taps: int) -> float:
    """How much of pixel-fine noise an agent's crop keeps, beyond what a true average does."""
    side = 2 * target_px
    noise = np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)
    size = _CROP_PX, _CROP_PX
    crop = sample_bgr(Frame(noise), Box(0, 0, side, side), size, most_taps)
    exact = cv2.resize(noise, size, interpolation=cv2.INTER_AREA)
    return float(np.subtract(crop, exact, dtype=float).std() / noise.std())


def main() -> None:
    cv2.setNumThreads(1)
    small = Demo(SIZE)
    for name, size in _CANVASES.items():
        print(f"the same target in {name}: {_times(_on_canvas(small, size), small.box)}")
    for size in _CANVASES.values():
        demo = Demo(size)
        times = _times(_on_canvas(demo, _CANVASES["4K"]), demo.box)
        print(f"a target {demo.box.w:.0f} px wide in 4K: {times}")
    for target_px in (70, 150, 300, 1000):
        ours, plain = (_aliasing(target_px, taps) for taps in (4, 1))
        print(f"aliased noise, {target_px} px target: {ours:.0%}; with plain bilinear {plain:.0%}")


if __name__ == "__main__":
    main()
