import shutil

import cv2
import numpy as np
import pytest

from edge_tracker import Box, Finding, InputError, Tracker, sample_bgr
from edge_tracker.experts.nanotrack import best_candidate
from tests.helpers import follow, worst_iou
from tests.nanotrack_lookalike import leaping_square, write_lookalike


class BrightestBlob:
    """An expert written against the public names alone."""

    looks = 0

    def select(self, frame, box):
        pass

    def look(self, frame, expected, zoom_out):
        self.looks += 1
        picture = sample_bgr(
            frame, Box(0, 0, frame.width, frame.height), (frame.width, frame.height)
        )
        return Finding(Box(*cv2.boundingRect(picture[..., 0].copy())), 1.0)

    def learn(self, frame, box, frames):
        pass


def test_any_object_with_the_protocols_methods_can_be_the_expert():
    expert, scene = BrightestBlob(), leaping_square()
    results = follow(Tracker(backend="cpu", effort="accurate", expert=expert), scene)
    consulted = [n for n, result in enumerate(results) if result.used_expert]
    assert expert.looks > len(consulted) > 0
    assert [results[n].box.centre for n in consulted] == [
        Box(*scene[n][1]).centre for n in consulted
    ]


def test_nanotracks_two_files_can_be_the_expert(tmp_path):
    scene = leaping_square()
    results = follow(
        Tracker(backend="cpu", effort="accurate", expert=write_lookalike(tmp_path)), scene
    )
    assert results[1].used_expert
    assert {result.state for result in results} == {"tracking"}
    assert worst_iou([result.box for result in results], scene) > 0.5


def test_nanotracks_outputs_become_a_box_in_the_frame():
    logits, distances = np.zeros((1, 2, 15, 15)), np.full((1, 4, 15, 15), 31.875)
    logits[0, 1] = -9
    logits[0, 1, 6, 9] = np.log(9)
    distances[0, ::2, 6, 9] = 21.875, 41.875
    found = best_candidate(
        logits, distances, Box.around(300, 200, 127.5, 127.5), Box.around(300, 200, 510, 510)
    )
    # Two cells right and one up, and 10 px more to the right, all at two frame pixels each.
    assert found.box.centre_and_size == pytest.approx((300 + 2 * 42, 200 - 2 * 16, 127.5, 127.5))
    assert found.score == pytest.approx(0.9)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda head: head.unlink(), "cannot read"),
        (lambda head: head.write_text("<html>"), "not an ONNX model"),
        (
            lambda head: shutil.copy(head.with_name("nanotrack_backbone.onnx"), head),
            "another model",
        ),
    ],
)
def test_the_wrong_nanotrack_files_are_refused_at_load(tmp_path, spoil, cause):
    expert = write_lookalike(tmp_path)
    spoil(tmp_path / "nanotrack_head.onnx")
    with pytest.raises(InputError, match=cause) as refusal:
        Tracker(backend="cpu", expert=expert)
    assert "nanotrack_head.onnx" in str(refusal.value) and "NanoTrack v3" in str(refusal.value)
