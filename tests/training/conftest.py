import cv2
import numpy as np
import pytest

from export.data.library import Library
from tests.evaluation.layouts import write_rows
from tests.helpers import write_video


@pytest.fixture(scope="session")
def footage(scene, tmp_path_factory):
    """Parts of the demo, laid out as GOT-10k, LaSOT and our own sequences are."""
    root = tmp_path_factory.mktemp("footage")
    for start, folder, images in (
        (0, "train/GOT-10k_Train_000001", "."),
        (40, "car/car-1", "img"),
        (200, "ours", None),
    ):
        pictures, boxes = zip(*scene[start : start + 14], strict=True)
        write_rows(root / folder / "groundtruth.txt", boxes)
        if images is None:
            write_video(root / folder / "video.mp4", pictures)
            continue
        (root / folder / images).mkdir(exist_ok=True)
        for number, picture in enumerate(pictures, 1):
            cv2.imwrite(str(root / folder / images / f"{number:08}.jpg"), picture)
    write_rows(root / "train/GOT-10k_Train_000001/absence.label", np.arange(14) == 3)
    write_rows(root / "car/car-1/out_of_view.txt", [np.arange(14) > 11])
    return root


@pytest.fixture(scope="session")
def library(footage, tmp_path_factory):
    return Library([footage], None, tmp_path_factory.mktemp("cache"))
