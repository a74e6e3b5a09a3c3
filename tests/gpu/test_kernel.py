import numpy as np
import pytest
from cuda.bindings import driver

from edge_tracker import BackendError, Box, Frame
from edge_tracker.runtime.cpu_crop import crop_into, sample_bgr
from edge_tracker.runtime.gpu.crop_kernel import MOVE, Kernels, compile_cubin
from edge_tracker.runtime.gpu.device import Device
from edge_tracker.runtime.gpu.frame_upload import FrameUpload
from edge_tracker.runtime.program import Crop
from tests.gpu.device_arrays import on_device
from tests.helpers import FORMATS, frame_in

WINDOWS = [
    Box(40.3, 30.7, 20.5, 33.1),  # enlarged
    Box(10, 20, 130, 100),  # two taps
    Box(-200.5, -150, 700, 600),  # four taps, beyond every edge
    Box(300.2, 221.9, 50, 50),  # over a corner
    Box(500, -300, 40, 40),  # wholly outside
]
WIDTH, HEIGHT = 50, 45


class Mirrored:
    """An array in pinned memory, and its copy on the device."""

    def __init__(self, device, values):
        self._device = device
        self.host = device.allocate_pinned(values.nbytes).view(values.dtype).reshape(values.shape)
        self.host[...] = values
        self.address = device.allocate(values.nbytes)
        device.upload(self.address, self.host)

    def fetched(self):
        self._device.download(self.host, self.address)
        self._device.wait()
        return self.host.copy()


def gpu_crops(device, frame, windows):
    """All in one launch, which has a spare row."""
    with device:
        rows = len(windows) + 1
        upload = FrameUpload(device, rows)
        homes = Mirrored(device, np.array([(1, 1)] * len(windows) + [(0, 0)], np.uint64))
        boxes = Mirrored(device, np.float32([w.grown(0.5).centre_and_size for w in windows]))
        crops = Mirrored(device, np.full((rows, 3, HEIGHT, WIDTH), 7, np.float32))
        upload.show(frame, windows)
        upload.enqueue_description(rows)
        places = homes.address, upload.address, boxes.address, crops.address
        Kernels(device).crop(Crop("box", "crop", 2.0, 4), places, crops.host.shape)
        *wanted, spare = crops.fetched()
    assert (spare == 7).all()
    return wanted


def assert_alike(levels):
    # OpenCV rounds to whole levels, and some positions to 1/32 px, which shows on pure noise.
    assert np.abs(levels).max() < 12
    assert np.abs(levels).mean() < 1


def assert_equals_cpu_crops(device, frame, host_frame, windows):
    expected = np.empty((1, 3, HEIGHT, WIDTH), np.float32)
    for window, crop in zip(windows, gpu_crops(device, frame, windows), strict=True):
        crop_into(expected, host_frame, window, 4)
        assert_alike((crop - expected) * 127.5)


def noise(height=240, width=320):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)


@pytest.mark.parametrize("memory", ["host", "device"])
@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_the_kernel_crops_as_the_cpu_does(gpu, format, padded, memory):
    device, host_frame = Device(), frame_in(format, noise(), padded)
    frame = on_device(device, host_frame) if memory == "device" else host_frame
    # From the host, the first goes up as one region, and the second as several.
    for windows in (WINDOWS, [WINDOWS[0], *WINDOWS[3:]]):
        assert_equals_cpu_crops(device, frame, host_frame, windows)


def test_a_window_as_large_as_a_large_frame(gpu):
    frame = Frame(noise(1400, 1600))
    assert_equals_cpu_crops(Device(), frame, frame, [Box(0, 0, 1600, 1395)])


@pytest.mark.parametrize("format", FORMATS)
def test_the_kernel_samples_pictures_as_the_cpu_does(gpu, format):
    device, host_frame = Device(), frame_in(format, noise(), padded=True)
    frame = on_device(device, host_frame)
    with device:
        kernels, upload = Kernels(device), FrameUpload(device)
        picture = Mirrored(device, np.zeros((HEIGHT, WIDTH, 3), np.uint8))
        for window in WINDOWS:
            upload.show(frame, [window])
            upload.enqueue_description()
            kernels.picture((upload.address, picture.address), window, (WIDTH, HEIGHT), 4)
            expected = sample_bgr(host_frame, window, (WIDTH, HEIGHT), 4)
            assert_alike(picture.fetched().astype(int) - expected)


def test_tensors_move_between_a_batch_and_both_homes(gpu):
    device, length = Device(), 20_001
    with device:
        kernels = Kernels(device)
        values = np.arange(length + 5, dtype=np.float32)
        home, rows = Mirrored(device, values), Mirrored(device, np.zeros((2, length), np.float32))
        homes = Mirrored(device, np.array([(0, 0), (home.address, home.host.ctypes.data)], "u8"))
        for offset, side, is_gather in ((5, 0, True), (2, 1, False)):
            moves = Mirrored(device, np.array([(rows.address, offset, length, side, 0)], MOVE))
            kernels.transfer(homes.address, moves.address, 2, 1, length, is_gather)
        np.testing.assert_array_equal(rows.fetched(), [np.zeros(length), values[5:]])
        np.testing.assert_array_equal(home.host, [0, 1, *values[5:], *values[-3:]])


@pytest.mark.parametrize("architecture", ["sm_87", "sm_90"])
def test_the_kernel_compiles_for_orin_and_h100(architecture):
    cubin = compile_cubin(architecture)
    assert cubin.startswith(b"\x7fELF") and architecture.encode() in cubin


def test_an_unknown_architecture_is_named():
    with pytest.raises(BackendError, match=r"sm_11 .*invalid value"):
        compile_cubin("sm_11")


def test_the_stand_in_refuses_what_the_real_bindings_refuse(fake_driver):
    with pytest.raises(TypeError):
        driver.cuMemAlloc(16, 0)
    with pytest.raises(AssertionError, match="needs a context"):
        driver.cuMemAlloc(16)
