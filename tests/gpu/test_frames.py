"""How frames reach the kernels: other libraries' arrays, streams, regions, depths and turns."""

import ctypes
import gc
import itertools
import sys
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

from edge_tracker import Box, Frame, InputError, Tracker
from edge_tracker.runtime.cpu_crop import sample_bgr
from edge_tracker.runtime.gpu.device import Device
from edge_tracker.runtime.gpu.frame_upload import FrameUpload
from tests.gpu.device_arrays import DeviceArray, on_device
from tests.gpu.fake_cuda import has_real_driver
from tests.gpu.test_kernel import WINDOWS, assert_alike, assert_equals_cpu_crops, noise
from tests.helpers import frame_in, planes_of, smooth_picture, with_padded_rows

WHOLE = Box(0, 0, 320, 240)


def thermal_on_device(device, counts):
    array = DeviceArray(device, counts.view(np.uint8))
    array.__cuda_array_interface__ |= {"shape": counts.shape, "typestr": "<u2"}
    return array


@pytest.mark.parametrize(
    ("format", "padded"), [("NV12", False), ("NV12", True), ("I420", False), ("YUY2", True)]
)
def test_one_array_needs_only_the_interface_to_be_split_into_planes(gpu, format, padded):
    device, (array,) = Device(), planes_of(noise(), format)
    frame = Frame(DeviceArray(device, with_padded_rows(array) if padded else array), format)
    assert_equals_cpu_crops(device, frame, Frame(array, format), WINDOWS)


def test_padded_i420_in_one_array_is_refused(fake_driver):
    array = DeviceArray(Device(), with_padded_rows(planes_of(noise(), "I420")[0]))
    with pytest.raises(InputError, match="one array a plane"):
        Frame(array, "I420")


def test_a_frame_keeps_its_array_alive(fake_driver):
    array = DeviceArray(Device(), noise())
    frame, reference = Frame(array), weakref.ref(array)
    del array
    gc.collect()
    assert reference() and frame.memory == "CUDA"


@pytest.mark.parametrize(
    ("library", "named", "writer"),
    [("CuPy", 77, 77), ("CuPy", 2, 2), ("PyCUDA", None, 1), ("torch", None, 88)],
)
def test_a_frame_is_read_after_the_work_that_writes_it(
    fake_tensorrt, fake_driver, monkeypatch, library, named, writer
):
    tracker, picture = Tracker(backend="tensorrt"), noise()
    array = DeviceArray(device := Device(), np.zeros_like(picture), named)
    if library == "torch":
        array.device = device
        cuda = SimpleNamespace(current_stream=lambda device: SimpleNamespace(cuda_stream=writer))
        monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(Tensor=DeviceArray, cuda=cuda))
    address = array.__cuda_array_interface__["data"][0]
    fake_driver.queues[writer].append(
        lambda: ctypes.memmove(address, picture.tobytes(), picture.size)
    )
    np.testing.assert_array_equal(tracker.sample(array, WHOLE, (320, 240), 1), picture)


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["torch", "cupy", "pycuda.gpuarray"])
def test_the_real_libraries_arrays(library):
    if not has_real_driver():
        pytest.skip("an NVIDIA driver is not installed")
    module, picture = pytest.importorskip(library), noise()
    if library == "torch":
        array = module.from_numpy(picture).cuda()
    elif library == "cupy":
        array = module.asarray(picture)
    else:
        pytest.importorskip("pycuda.autoprimaryctx")
        array = module.to_gpu(picture)
    assert_equals_cpu_crops(Device(), Frame(array), Frame(picture), WINDOWS)


@pytest.mark.parametrize("memory", ["host", "device"])
@pytest.mark.parametrize("format", ["BGR", "NV12", "YUY2"])
def test_a_turned_frame_is_a_view_that_looks_turned(gpu, format, memory):
    device, upright = Device(), frame_in(format, smooth_picture(), padded=True)
    frame = on_device(device, upright) if memory == "device" else upright
    picture = sample_bgr(upright, WHOLE, (320, 240))
    for transpose, flip_rows, flip_columns in itertools.product([False, True], repeat=3):
        expected = picture.swapaxes(0, 1) if transpose else picture
        expected = expected[:: -1 if flip_rows else 1, :: -1 if flip_columns else 1]
        turned = frame.turned(transpose, flip_rows, flip_columns)
        assert_equals_cpu_crops(device, turned, Frame(expected.copy()), WINDOWS[:2])


@pytest.mark.parametrize("memory", ["host", "device"])
@pytest.mark.parametrize("black", [0, 30_000, 65_000])
def test_the_kernel_crops_16_bits_as_the_cpu_does(gpu, memory, black):
    device, counts = Device(), noise()[..., 0].astype(np.uint16) * np.uint16(2) + np.uint16(black)
    host_frame = Frame(counts)
    frame = Frame(thermal_on_device(device, counts)) if memory == "device" else host_frame
    frame.levels = host_frame.levels = black, black + 510
    assert_equals_cpu_crops(device, frame, host_frame, WINDOWS)


@pytest.mark.parametrize("format", ["BGR", "RGBA"])
def test_16_bit_colour_is_cropped_from_the_host_and_refused_on_the_gpu(gpu, format):
    device, counts = Device(), planes_of(noise(), format)[0].astype(np.uint16) * np.uint16(4)
    frame = Frame(counts, format)
    frame.levels = 0, 1020
    assert_equals_cpu_crops(device, frame, frame, WINDOWS)
    with pytest.raises(InputError, match="in system memory"):
        Frame(thermal_on_device(device, counts), format)


def test_a_thermal_frame_on_the_gpu_gets_the_cpus_gain_from_a_few_bytes(gpu_with_tensorrt, tracker):
    counts = smooth_picture()[..., 0].astype(np.uint16) * np.uint16(3) + np.uint16(29_000)
    on_gpu, device = Tracker(backend="tensorrt"), Device()
    frame, host_frame = Frame(thermal_on_device(device, counts)), Frame(counts)
    picture = on_gpu.sample(frame, WHOLE, (32, 24), 4)
    assert_alike(picture.astype(int) - tracker.sample(host_frame, WHOLE, (32, 24), 4))
    assert frame.levels == host_frame.levels
    assert on_gpu.copied_bytes - picture.nbytes <= 2 * 3 * 48 * 48


@pytest.mark.parametrize(
    ("reaches", "most_pixels"),
    [
        ([Box(100, 100, 50, 50)], 54 * 54),
        ([Box(110 * n, 60 * n, 50, 50) for n in range(16)], 16 * 54 * 54),
        ([Box(100 + n, 100, 50, 50) for n in range(16)], 69 * 54),
        ([Box(-500, -500, 4000, 4000)] * 16, 1920 * 1080),
    ],
)
def test_only_what_is_in_reach_goes_up_once_and_nothing_is_allocated(
    fake_driver, reaches, most_pixels
):
    device, frame = Device(), Frame(np.zeros((1080, 1920, 3), np.uint8))
    with device:
        upload = FrameUpload(device, 16)
        upload.show(frame, [Box(0, 0, 1, 1)])
        device.wait()
        fake_driver.calls.clear()
        fake_driver.uploaded_bytes = device.copied_bytes = 0
        upload.show(frame, reaches)
        assert dict(fake_driver.calls) == {"cuMemcpyHtoDAsync": 1}
        device.wait()
    assert 0 < device.copied_bytes == fake_driver.uploaded_bytes <= 3 * most_pixels
