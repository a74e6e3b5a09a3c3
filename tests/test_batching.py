import pytest

from edge_tracker.runtime.batching import Batcher


class Logged:
    def __init__(self, name, order, log):
        self.name, self.order, self._log = name, order, log

    def run(self, frame, targets, reaches):
        self._log.append((self.name, targets))


@pytest.fixture
def parts():
    log = []
    return Batcher(), Logged("step", 0, log), Logged("look", 1, log), log


def test_stragglers_join_the_next_batch_and_outcomes_keep_their_order(parts):
    batcher, step, look, log = parts

    def job(target, *programs):
        def work():
            for program in programs:
                batcher.call(program, target, "frame", None)
            return target

        return work

    jobs = [job("a", step, look), job("b", step, step, look), job("c"), job("d", look)]
    assert batcher.run_together(jobs) == ["a", "b", "c", "d"]
    assert log == [("step", ["a", "b"]), ("step", ["b"]), ("look", ["d", "a", "b"])]


def test_a_failure_reaches_the_caller_and_leaves_nothing_parked(parts):
    batcher, step, look, log = parts
    with pytest.raises(ZeroDivisionError):
        batcher.run_together([lambda: batcher.call(look, "a", "frame", None), lambda: 1 / 0])
    batcher.call(step, "b", "frame", None)
    batcher.run_together([lambda: batcher.call(look, "c", "frame", None)])
    assert log == [("step", ["b"]), ("look", ["c"])]
