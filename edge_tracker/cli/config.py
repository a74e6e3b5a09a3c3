"""Options from a TOML file, whose keys are the options' names."""

import argparse
import difflib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from edge_tracker.cli.options import Parser
from edge_tracker.errors import InputError
from edge_tracker.video.source import without_passwords

_MOST_CHARACTERS = 2**20
_NOT_KEYS = {"help", "version", "config"}


def parse_with_config(parser: Parser, arguments: list[str]) -> argparse.Namespace:
    """An option on the command line replaces all that the file given by --config says of it."""
    options = parser.parse_args(arguments)
    if (path := options.config) is None:
        return options
    typed = parser.parse_args(arguments, argparse.Namespace(**dict.fromkeys(vars(options))))
    written = [
        word for key, value in _read(path).items() for word in _words(parser, path, key, value)
    ]
    parser.exit_on_error = False
    try:
        options = parser.parse_args(written)
    except argparse.ArgumentError as error:
        raise InputError(f"{path}: {without_passwords(str(error))}") from None
    vars(options).update({name: value for name, value in vars(typed).items() if value is not None})
    return options


def _read(path: Path) -> dict[str, object]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_MOST_CHARACTERS + 1)
        if len(text) > _MOST_CHARACTERS:
            raise InputError(f"{path} is over a megabyte: give a TOML file of options")
        return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}): check the path") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as that") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not TOML: {error}: write lines like camera = '/dev/video0'"
        ) from None


def _words(parser: Parser, path: Path, key: str, value: object) -> Iterator[str]:
    """The entry as it would be typed, so that it meets the same checks."""
    actions = {
        option[2:]: action
        for option, action in parser._option_string_actions.items()
        if option.startswith("--") and option[2:] not in _NOT_KEYS
    }
    name = key.replace("_", "-")
    if isinstance(value, dict):
        raise InputError(f"{path}: [{key}] is a table: write every key at the top level")
    if (action := actions.get(name)) is None:
        nearest = difflib.get_close_matches(name.lower(), actions, 1, 0)[0]
        raise InputError(f"{path}: unknown key {key!r}: did you mean {nearest!r}?")
    if isinstance(value, bool) or action.nargs == 0:
        if not isinstance(value, bool):
            raise InputError(f"{path}: {key} is a switch: write true or false")
        if action.nargs not in (0, "?"):
            raise InputError(f"{path}: {key} is not a switch: give it a value, or leave it out")
        yield from [f"--{name}"] * value
        return
    # A list of numbers is one box or one size.
    is_many = isinstance(value, list) and not any(isinstance(each, int | float) for each in value)
    if is_many and not isinstance(action, argparse._AppendAction):
        raise InputError(f"{path}: {key} takes one value, not a list")
    for each in value if is_many and isinstance(value, list) else [value]:
        text = ",".join(map(str, each)) if isinstance(each, list) else str(each)
        yield f"--{name}={os.path.expanduser(text) if text.startswith('~/') else text}"
