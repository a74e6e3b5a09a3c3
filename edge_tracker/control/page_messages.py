"""What the page and its server say to each other, as JSON."""

import json
from typing import Any

from edge_tracker.control.link import Command, Drop, DropAll, Moment, PickBox, PickPoint
from edge_tracker.errors import InputError
from edge_tracker.geometry import Box
from edge_tracker.video.writers import result_fields


def frame_message(moment: Moment, jpeg: bytes) -> bytes:
    """A line of JSON, then the picture that it describes."""
    status = {
        "frame": moment.number,
        "time": round(moment.time_s, 4),
        "size": (moment.frame.width, moment.frame.height),
        "latency_ms": round(moment.latency_s * 1000, 2),
        "targets": [result_fields(*target) for target in moment.results.items()],
    }
    return json.dumps(status).encode() + b"\n" + jpeg


def read_command(text: str) -> Command:
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        fields = None
    match fields:
        case {"drop": "all"}:
            return DropAll()
        case {"drop": int(id)} if not isinstance(id, bool):
            return Drop(id)
        case {"box": [_, _, _, _] as box} if _are_shares(box):
            return PickBox(Box(*box), **_pick_options(fields))
        case {"point": [_, _] as point} if _are_shares(point):
            return PickPoint(point[0], point[1], **_pick_options(fields))
    raise InputError(
        'the request was not understood: send "box" or "point" in shares from 0 to 1, or "drop"'
    )


def _are_shares(values: list[object]) -> bool:
    return all(isinstance(value, int | float) and 0 <= value <= 1 for value in values)


def _pick_options(fields: dict[str, Any]) -> dict[str, Any]:
    number, adds = fields.get("frame"), fields.get("add", False)
    if not (isinstance(number, int | None) and isinstance(adds, bool)):
        raise InputError('the request was not understood: "frame" is a number, "add" true or false')
    return {"frame_number": number, "replace": not adds}
