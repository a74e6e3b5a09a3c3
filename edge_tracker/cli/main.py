"""Picks the command, and turns failures into one line and an exit status."""

import importlib
import os
import sys

from edge_tracker.cli.process import prepare_process
from edge_tracker.errors import EdgeTrackError

_MODULES = {
    "demo": "demo",
    "eval": "evaluate",
    "build": "build",
    "bench": "bench",
    "doctor": "doctor",
    "env": "env",
}
_INTERRUPTED = 130
_PIPE_CLOSED = 141


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    module = "track"
    if arguments and arguments[0] in _MODULES:
        module, arguments = _MODULES[arguments[0]], arguments[1:]
    prepare_process()
    try:
        return int(importlib.import_module(f"edge_tracker.cli.{module}").run(arguments))
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python would try to flush stdout again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except MemoryError:
        print("edge-track: out of memory: use smaller frames or fewer targets", file=sys.stderr)
        return 1
    except (EdgeTrackError, OSError) as error:
        print("edge-track:", *str(error).splitlines(), file=sys.stderr)
        return 1
