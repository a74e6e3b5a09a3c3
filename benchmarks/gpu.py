"""Every check that needs a real GPU: python -m benchmarks.gpu --nanotrack DIR

It succeeds only if each check ran and passed. The limits on time are set for an H100.
"""

import itertools
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge_tracker import BackendError, Box, EdgeTrackError, Frame, Tracker
from edge_tracker.cli import options as opt
from edge_tracker.evaluation.latency import WARM_UP_FRAMES, Demo, update_seconds
from edge_tracker.evaluation.metrics import overlaps
from edge_tracker.experts.choice import choose_expert
from edge_tracker.runtime.device_plane import DevicePlane
from edge_tracker.runtime.gpu.device import Device
from edge_tracker.runtime.gpu.loop import GpuBackend
from edge_tracker.runtime.models import GPU_FORMS, Models

_ROOT = Path(__file__).parents[1]
_SIZE = (1920, 1080)
_TRACK_FRAMES = 100
_LEAST_MEAN_IOU = 0.9
_LONGEST_MEDIAN_MS = 0.25
_LEAST_LEAD = 2
_MANY_TARGETS = 16
_MOST_COST_OF_MANY = 3


class Check(NamedTuple):
    name: str
    passed: bool | None  # None if it could not be run
    detail: str

    def __str__(self) -> str:
        verdict = {True: "pass", False: "FAIL", None: "NOT RUN"}[self.passed]
        return f"{verdict:9}{self.name}: {self.detail}"


class _DeviceDemo:
    """Each frame is in device memory before the clock starts, as a decoder would leave it."""

    def __init__(self, device: Device) -> None:
        self._device, self.on_host = device, Demo(_SIZE)
        self.box = self.on_host.box
        with device:
            self._pinned = device.allocate_pinned(3 * _SIZE[0] * _SIZE[1]).reshape(*_SIZE[::-1], 3)
            self._address = device.allocate(self._pinned.nbytes)

    def frames(self) -> Iterator[Frame]:
        pinned = self._pinned
        for frame in self.on_host.frames():
            pinned[...] = frame.planes[0]
            with self._device:
                self._device.upload(self._address, pinned)
                self._device.wait()
            yield Frame(DevicePlane(self._address, pinned.shape, pinned.strides, pinned.dtype))


def _tests(has_tensorrt: bool) -> Iterator[Check]:
    def run(name: str, *command: str) -> Check:
        status = subprocess.run(command, cwd=_ROOT, stdout=sys.stderr).returncode
        return Check(name, status == 0, f"exit status {status}")

    pytest = sys.executable, "-m", "pytest", "-q", "-rs", "-m", "gpu"
    chosen = () if has_tensorrt else ("-k", "not needs_tensorrt")
    yield run("kernels equal the CPU's, and the other GPU tests", *pytest, *chosen, "tests/gpu")
    name = "kernels under compute-sanitizer"
    sanitizer = shutil.which("compute-sanitizer") or shutil.which(
        "compute-sanitizer", path="/usr/local/cuda/bin"
    )
    if sanitizer:
        yield run(name, sanitizer, "--error-exitcode", "1", *pytest, "tests/gpu/test_kernel.py")
    else:
        yield Check(name, None, "put the CUDA toolkit's compute-sanitizer on PATH")


def _track(tracker: Tracker, frames: Iterator[Frame], box: Box) -> list[Box]:
    tracker.init(next(frames), box)
    results = map(tracker.update, itertools.islice(frames, _TRACK_FRAMES))
    return [result.box or Box(0, 0, 1, 1) for result in results]


def _nanotrack_ms(demo: _DeviceDemo, folder: Path, count: int) -> float:
    """One search a frame, through the same kernels, engines and CUDA graphs as ours."""
    models = Models()
    make_expert = choose_expert(f"nanotrack:{folder}", models)
    expert = make_expert(GpuBackend(models, "fp32").open_target())
    frames, box, seconds = demo.frames(), demo.box, []
    expert.select(next(frames), box)
    for frame in itertools.islice(frames, WARM_UP_FRAMES + count):
        started_s = time.perf_counter()
        box = box.centred_on(expert.look(frame, box, 1.0).box)
        seconds.append(time.perf_counter() - started_s)
    return 1000 * float(np.mean(seconds[WARM_UP_FRAMES:]))


def tracking_checks(
    device: Device, precisions: list[str], nanotrack: Path | None, count: int
) -> Iterator[Check]:
    """Times are judged in the first precision. `precisions` includes fp32."""
    demo = _DeviceDemo(device)
    trackers = {name: Tracker(backend="tensorrt", precision=name) for name in precisions}
    on_cpu = _track(Tracker(backend="cpu", precision="fp32"), demo.on_host.frames(), demo.box)
    for name, tracker in trackers.items():
        on_gpu = _track(tracker, demo.frames(), demo.box)
        iou = float(overlaps(np.array(on_gpu), np.array(on_cpu)).mean())
        detail = f"mean IoU {iou:.3f} (at least {_LEAST_MEAN_IOU})"
        yield Check(f"the CPU's track in {name}", iou >= _LEAST_MEAN_IOU, detail)

    def times_ms(name: str, targets: int = 1) -> list[float]:
        seconds = update_seconds(trackers[name], demo.frames(), demo.box, count, targets)
        return [1000 * one for one in seconds]

    alone, usual = {name: times_ms(name) for name in precisions}, precisions[0]
    medians = ", ".join(f"{np.median(ms):.3f} ms in {name}" for name, ms in alone.items())
    yield Check(
        "a 1080p device frame to its box",
        bool(np.median(alone[usual]) <= _LONGEST_MEDIAN_MS),
        f"median {medians} (at most {_LONGEST_MEDIAN_MS} in {usual})",
    )
    if nanotrack:
        ours, theirs = float(np.mean(alone["fp32"])), _nanotrack_ms(demo, nanotrack, count)
        detail = f"mean {ours:.3f} ms against {theirs:.3f}, both in fp32: {theirs / ours:.1f} times"
        has_lead = theirs >= _LEAST_LEAD * ours
        yield Check("faster than NanoTrack v3", has_lead, f"{detail} (at least {_LEAST_LEAD})")
    else:
        yield Check("faster than NanoTrack v3", None, "give --nanotrack")
    cost = float(np.mean(times_ms(usual, _MANY_TARGETS)) / np.mean(alone[usual]))
    detail = f"{cost:.1f} times one in {usual} (at most {_MOST_COST_OF_MANY})"
    yield Check(f"{_MANY_TARGETS} targets", cost <= _MOST_COST_OF_MANY, detail)


def _checks(nanotrack: Path | None, count: int) -> Iterator[Check]:
    device = Device()
    precisions = sorted(GPU_FORMS, key=lambda name: name != "fp16")
    with ExitStack() as stand_in:
        try:
            for precision in precisions:
                Tracker(backend="tensorrt", precision=precision)
        except BackendError as error:
            yield Check("TensorRT's engines agree with ONNX Runtime", None, error.cause)
            import torch

            from benchmarks.torch_engines import torch_in_place_of_tensorrt

            if not torch.cuda.is_available():
                raise BackendError("torch has no CUDA", "install it, or TensorRT") from None
            stand_in.enter_context(torch_in_place_of_tensorrt())
            precisions, label = ["fp32"], "torch stand-in, not TensorRT"
        else:
            yield Check("TensorRT's engines agree with ONNX Runtime", True, ", ".join(precisions))
            label = "TensorRT"
        yield from _tests(has_tensorrt=label == "TensorRT")
        for check in tracking_checks(device, precisions, nanotrack, count):
            yield check._replace(detail=f"{check.detail} [{label}, on {device.name}]")


def main(arguments: list[str] | None = None) -> int:
    parser = opt.Parser("python -m benchmarks.gpu", "Run every check that needs a real GPU.")
    parser.add_argument("--nanotrack", type=Path, metavar="DIR", help="its two published files")
    parser.add_argument("--frames", type=opt.count, default=1000, metavar="N", help="default: 1000")
    options = parser.parse_args(arguments)
    has_passed = True
    try:
        for check in _checks(options.nanotrack, options.frames):
            print(check, flush=True)
            has_passed &= bool(check.passed)
    except EdgeTrackError as error:
        sys.exit(str(error))
    return int(not has_passed)


if __name__ == "__main__":
    sys.exit(main())
