"""A stand-in for running engines. ONNX Runtime runs the models that they were built from."""

import ctypes
import functools
import math
import re

import numpy as np
import tensorrt_rtx

from edge_tracker.runtime.onnx_session import cpu_session

_FITS = {
    "str": lambda value: isinstance(value, str),
    "SupportsInt": lambda value: isinstance(value, int),
    "Buffer": lambda value: isinstance(value, bytes),
    "ILogger": lambda value: isinstance(value, tensorrt_rtx.ILogger),
}


def held_to(real_class):
    """Check each call against the real signature, which pybind11 keeps in the docstring."""

    def decorate(method):
        signature = re.search(
            rf"{method.__name__}\(self: [\w.]+(.*)\) ->",
            getattr(real_class, method.__name__).__doc__,
        )
        parameters = re.findall(r", \w+: (?:\w+\.)*(\w+)( = )?", signature[1])

        @functools.wraps(method)
        def checked(self, *arguments):
            assert (
                sum(not default for _, default in parameters) <= len(arguments) <= len(parameters)
            )
            for (kind, _), argument in zip(parameters, arguments, strict=False):
                assert _FITS[kind](argument), f"{method.__name__} takes {kind}, not {argument!r}"
            return method(self, *arguments)

        return checked

    return decorate


@functools.cache
def _session(model, batch_size):
    return cpu_session(model, batch=batch_size)


class FakeTensorRt:
    def __init__(self, driver):
        self.driver = driver
        self.models_by_plan = {}
        self.can_be_captured = True
        self.gains = {}  # by output, to make engines wrong

    @held_to(tensorrt_rtx.Runtime)
    def deserialize_cuda_engine(self, plan):
        if plan not in self.models_by_plan:
            return None
        return FakeEngine(self, _session(*self.models_by_plan[plan]))


class FakeEngine:
    """Both the engine and its execution context."""

    def __init__(self, runtime, session):
        self._runtime, self._session = runtime, session
        self._shapes = {
            tensor.name: tensor.shape for tensor in (*session.get_inputs(), *session.get_outputs())
        }
        self._tensors, self._has_run = {}, False
        assert hasattr(tensorrt_rtx.ICudaEngine, "num_io_tensors")
        self.num_io_tensors = len(self._shapes)

    @held_to(tensorrt_rtx.ICudaEngine)
    def create_execution_context(self):
        return self

    @held_to(tensorrt_rtx.ICudaEngine)
    def get_tensor_name(self, index):
        return list(self._shapes)[index]

    @held_to(tensorrt_rtx.IExecutionContext)
    def set_tensor_address(self, name, address):
        driver, count = self._runtime.driver, math.prod(self._shapes[name])
        driver.check_inside(driver.device_memory, address, 4 * count)
        self._tensors[name] = np.ctypeslib.as_array(
            (ctypes.c_float * count).from_address(address)
        ).reshape(self._shapes[name])
        return True

    @held_to(tensorrt_rtx.IExecutionContext)
    def execute_async_v3(self, stream):
        driver = self._runtime.driver
        assert driver.context_depth and self._tensors.keys() == self._shapes.keys()
        if driver.capturing is not None and not (self._has_run and self._runtime.can_be_captured):
            driver.capture_spoiled = True
            return False
        self._has_run = True
        driver.enqueue(stream, self._run)
        return True

    def _run(self):
        inputs = {tensor.name: self._tensors[tensor.name] for tensor in self._session.get_inputs()}
        for tensor, values in zip(
            self._session.get_outputs(), self._session.run(None, inputs), strict=True
        ):
            self._tensors[tensor.name][...] = values * self._runtime.gains.get(tensor.name, 1)
