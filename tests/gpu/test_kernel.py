import numpy as np
import pytest
from cuda.bindings import driver

from edge_tracker import BackendError, Box, Frame
from edge_tracker.runtime.cpu_crop import crop_into
from edge_tracker.runtime.gpu.crop_kernel import CropKernel, compile_cubin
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
SHAPE = (1, 3, 45, 50)


def gpu_crop(device, frame, window):
    with device:
        kernel, upload = CropKernel(device), FrameUpload(device)
        box = device.allocate_pinned(16).view(np.float32)
        crop = device.allocate_pinned(4 * int(np.prod(SHAPE))).view(np.float32).reshape(SHAPE)
        box_address, crop_address = device.allocate(box.nbytes), device.allocate(crop.nbytes)
        box[:] = window.grown(0.5).centre_and_size
        upload.show(frame, [window])
        upload.enqueue_description()
        device.upload(box_address, box)
        kernel.enqueue(
            Crop("box", "crop", 2.0, 4), upload.address, box_address, crop_address, SHAPE
        )
        device.download(crop, crop_address)
        device.wait()
        return crop.copy()


def assert_equals_cpu_crop(device, frame, host_frame, window):
    expected = np.empty(SHAPE, np.float32)
    crop_into(expected, host_frame, window, 4)
    levels = np.abs(gpu_crop(device, frame, window) - expected) * 127.5
    # OpenCV rounds to whole levels, and some positions to 1/32 px, which shows on pure noise.
    assert levels.max() < 12
    assert levels.mean() < 1


@pytest.mark.parametrize("memory", ["host", "device"])
@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_the_kernel_crops_as_the_cpu_does(gpu, format, padded, memory):
    device = Device()
    noise = np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)
    host_frame = frame_in(format, noise, padded)
    frame = on_device(device, host_frame) if memory == "device" else host_frame
    for window in WINDOWS:
        assert_equals_cpu_crop(device, frame, host_frame, window)


def test_a_window_larger_than_the_staging_buffer(gpu):
    frame = Frame(np.random.default_rng(0).integers(0, 256, (1400, 1600, 3), np.uint8))
    assert_equals_cpu_crop(Device(), frame, frame, Box(0, 0, 1600, 1395))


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
