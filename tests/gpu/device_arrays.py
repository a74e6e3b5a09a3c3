import numpy as np

from edge_tracker import Frame


class DeviceArray:
    """A copy on the GPU of a host plane, with the same strides."""

    def __init__(self, device, plane, stream=None):
        with device:
            pinned = device.allocate_pinned(len(plane) * plane.strides[0])
            np.ndarray(plane.shape, np.uint8, pinned, strides=plane.strides)[...] = plane
            address = device.allocate(pinned.nbytes)
            device.upload(address, pinned)
            device.wait()
        self.shape = plane.shape
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": plane.shape,
            "typestr": "|u1",
            "data": (address, True),
            "strides": None if plane.flags.c_contiguous else plane.strides,
            "stream": stream,
        }


def on_device(device, frame):
    return Frame([DeviceArray(device, plane) for plane in frame.planes], frame.format)
