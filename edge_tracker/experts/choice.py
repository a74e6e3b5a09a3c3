"""Turns the `expert` option into the networks to load, and the expert that runs them."""

from collections.abc import Callable
from pathlib import Path

from edge_tracker.errors import InputError
from edge_tracker.experts import siamese
from edge_tracker.experts.nanotrack import NanoTrackExpert, nanotrack_networks
from edge_tracker.experts.protocol import Expert
from edge_tracker.runtime.models import Models
from edge_tracker.runtime.program import Runtime


def choose_expert(expert: str | Expert | None, models: Models) -> Callable[[Runtime], Expert]:
    """Any other expert's networks take the place of ours in `models`."""
    if expert is None:
        return siamese.SiameseExpert
    for name in siamese.NETWORKS:
        del models.networks[name]
    if isinstance(expert, Expert):
        return lambda runtime: expert
    kind, _, folder = str(expert).partition(":")
    if kind != "nanotrack" or not folder:
        raise InputError(
            f"unknown expert {expert!r}: "
            "give nanotrack:DIR, or an object with select, look and learn"
        )
    models.networks |= nanotrack_networks(Path(folder).expanduser())
    return NanoTrackExpert
