import configparser
import shlex
import subprocess
from pathlib import Path

import pytest

from edge_tracker import InputError
from edge_tracker.cli.config import parse_with_config
from edge_tracker.cli.track import make_parser
from tests.helpers import edge_track, json_lines

PIPELINES = Path(__file__).parents[1] / "pipelines"


@pytest.fixture
def parse(tmp_path):
    def parse(text, *arguments, encoding="utf-8"):
        path = tmp_path / "a.toml"
        path.write_bytes(text.encode(encoding))
        options = parse_with_config(make_parser(), ["--config", str(path), *arguments])
        return vars(options) | {"config": None}

    return parse


def typed(line):
    return vars(make_parser().parse_args(shlex.split(line)))


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("camera = '-a b'\nlive = true\ngimbal = false", "'--camera=-a b' --live"),
        ("box = [-1, 2.5, 3, 4]", "--box -1,2.5,3,4"),
        ("box = [[1, 2, 3, 4], '5 6 7 8']", "--box 1,2,3,4 --box 5,6,7,8"),
        ("size = [640, 480]\nfps = 29.97", "--size 640x480 --fps 29.97"),
        ("output = ['a.csv', 'b.txt']\nthreads = 2", "--output a.csv --output b.txt --threads 2"),
        ("page = true\nmavlink_system = 7", "--page --mavlink-system 7"),
        ("page = 8000\nmavlink-system = 7", "--page 8000 --mavlink-system 7"),
    ],
)
def test_a_file_says_what_the_command_line_does(parse, text, line):
    assert parse(text) == typed(line)
    assert parse(text.replace("\n", "\r\n"), encoding="utf-8-sig") == typed(line)


def test_a_tilde_is_the_home_folder(parse, monkeypatch):
    monkeypatch.setenv("HOME", "/home/pilot")
    text = "input = '~/a.mp4'\noutput = ['~/a.csv']"
    assert parse(text) == typed("--input /home/pilot/a.mp4 --output /home/pilot/a.csv")


def test_the_command_line_replaces_the_file_even_with_a_default(parse):
    text = "camera = 'a'\nbox = [1, 2, 3, 4]\neffort = 'fast'\nlive = true"
    line = "--input b --box 5,6,7,8 --effort balanced"
    assert parse(text, *line.split()) == typed(f"{line} --live")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("camrea = 'a'", "unknown key 'camrea': did you mean 'camera'"),
        ("config = 'b.toml'", "unknown key 'config'"),
        ("[tracker]\neffort = 'fast'", "top level"),
        ("effort = 'best'", "invalid choice: 'best'"),
        ("box = [1, 2, 3]", "not four numbers"),
        ("live = 'yes'", "true or false"),
        ("record = true", "give it a value"),
        ("record = ['a.mp4', 'b.mp4']", "one value"),
        ("camera = 'a'\ninput = 'b'", "not allowed with"),
        ("camera = /dev/video0", "not TOML.*line 1"),
    ],
)
def test_a_mistake_is_named_with_its_file(parse, text, cause):
    with pytest.raises(InputError, match=rf"a\.toml.*{cause}"):
        parse(text)


def test_a_run_needs_only_the_file(clip, tmp_path):
    (tmp_path / "a.toml").write_text(f"input = '{clip}'\nbox = [9, 9, 40, 40]")
    assert len(json_lines(edge_track("--config", tmp_path / "a.toml").stdout)) == 30


def test_the_example_is_valid_with_every_line_switched_on(parse):
    text = (PIPELINES / "edge-track.toml").read_text()
    assert parse(text)["source"] == "/dev/video0"
    lines = [line.removeprefix("#") for line in text.splitlines() if not line.startswith("# ")]
    assert parse("\n".join(lines).replace("CHOOSE ONE", "a-token-of-my-own"))["gimbal"]


def test_systemd_accepts_the_unit(tmp_path):
    text = (PIPELINES / "edge-track.service").read_text()
    unit = configparser.ConfigParser(strict=False, interpolation=None)
    unit.read_string(text)
    program, *arguments = unit["Service"]["ExecStart"].split()
    assert make_parser().parse_args(arguments).config.name == "edge-track.toml"
    (tmp_path / "a.service").write_text(text.replace(program, "/bin/true"))
    command = ["systemd-analyze", "verify", tmp_path / "a.service"]
    check = subprocess.run(command, capture_output=True, text=True)
    assert (check.returncode, check.stderr) == (0, "")
