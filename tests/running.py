"""For tests of a command that keeps running."""

import json
import re
import subprocess
import threading
import time
from contextlib import contextmanager

from edge_tracker.video.files import VideoFile
from tests.helpers import COMMAND

PATIENCE_S = 60


def wait_for(condition):
    """Returns what the condition does, once that is true."""
    deadline_s = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline_s, "it did not happen in time"
        time.sleep(0.02)
    return value


def frame_times(path):
    return [captured.time_s for captured in VideoFile(path).frames()]


class Run:
    def __init__(self, process):
        self.process, self.lines, self.messages = process, [], []
        self._readers = [
            threading.Thread(target=self.lines.extend, args=[map(json.loads, process.stdout)]),
            threading.Thread(target=self.messages.extend, args=[process.stderr]),
        ]
        for reader in self._readers:
            reader.start()

    def _find(self, search):
        def check():
            has_ended = not any(reader.is_alive() for reader in self._readers)
            found = search()
            assert found or not has_ended, "".join(self.messages)
            return found

        return wait_for(check)

    def message(self, pattern):
        return self._find(lambda: re.search(pattern, "".join(self.messages)))

    def next_line(self, condition=lambda line: True):
        start = len(self.lines)
        return self._find(lambda: next(filter(condition, self.lines[start:]), None))

    @property
    def page_url(self):
        return self.message(r"page: (\S+)")[1]

    def wait(self):
        status = self.process.wait(PATIENCE_S)
        for reader in self._readers:
            reader.join()
        return status


@contextmanager
def running(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, *map(str, arguments)], **pipes, **options) as process:
        run = Run(process)
        try:
            yield run
        finally:
            process.kill()
            run.wait()
