import ctypes

import numpy as np


def read_back(device, plane):
    """A copy of a DevicePlane, once its stream has written it. Only for the stand-in driver."""
    with device:
        if plane.stream:
            device.run_after(plane.stream)
        device.wait()
    first = np.frombuffer(
        (ctypes.c_ubyte * plane.dtype.itemsize).from_address(plane.address), plane.dtype
    )
    return np.lib.stride_tricks.as_strided(first, plane.shape, plane.strides).copy()
