"""Watches programs as they run, to time them or to see their tensors."""

from collections.abc import Mapping

from edge_tracker.runtime.program import Program, Runner, Runtime, Sample, Tensor


class Watcher:
    """`program` and `sample` return what is called in place of the function that they are given."""

    def program(self, program: Program, run: Runner, tensors: Mapping[str, Tensor]) -> Runner:
        return run

    def sample(self, sample: Sample) -> Sample:
        return sample

    def around(self, runtime: Runtime) -> Runtime:
        def prepare(program: Program) -> Runner:
            return self.program(program, runtime.prepare(program), runtime.host)

        return Runtime(runtime.host, prepare, self.sample(runtime.sample))
