"""Finds the labelled sequences in a folder, whichever benchmark's layout it has."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge_tracker.errors import InputError
from edge_tracker.evaluation.annotations import Boxes, read_flags, read_ground_truth, read_lines
from edge_tracker.evaluation.polygons import Corners, corners_of
from edge_tracker.video.files import ImageFolder, VideoFile, list_files, list_images

_VIDEO_SUFFIXES = {".mp4", ".mkv", ".mov", ".avi", ".webm", ".m4v", ".mts", ".ts", ".mpg"}
_IMAGE_FOLDERS = ("img", "color", ".")
_GROUND_TRUTH = re.compile(r"groundtruth(?P<otb>_rect)?(?P<target>\.\d+)?\.(txt|csv)", re.I)
# The OTB sequences that have more images than boxes, and where their boxes begin.
_OTB_FIRST_IMAGE = {"David": 300, "Diving": 1, "Football1": 1, "Freeman3": 1, "Freeman4": 1}
_GOT10K_FRAMES_PER_SECOND = 10
_UAV123_SPAN = re.compile(r"'name',\s*'([^']+)'.*?'startFrame',\s*(\d+),\s*'endFrame',\s*(\d+)")


@dataclass(frozen=True)
class Sequence:
    name: str
    recording: ImageFolder | VideoFile
    boxes: Boxes
    # GOT-10k's rule: boxes are brought inside the frame before they are compared.
    clip_to_frame: bool = False
    polygons: Corners | None = None  # one a frame, where the ground truth has them

    def __post_init__(self) -> None:
        if np.isnan(self.boxes).all():
            raise InputError(
                f"{self.name} has no frame with the target in it: check its ground truth"
            )
        if isinstance(self.recording, ImageFolder):
            self.check_length(self.recording.frame_count)

    def outline(self, number: int) -> Corners:
        """The target in one frame: its polygon, or else its box."""
        return corners_of(self.boxes[number]) if self.polygons is None else self.polygons[number]

    def check_length(self, frames: int) -> None:
        if len(self.boxes) == 1 < frames:
            raise InputError(
                f"{self.name} has a box for its first frame only, so it cannot be scored here: "
                "for GOT-10k's test split, use edge-track eval --protocol got10k-submission"
            )
        if frames != len(self.boxes):
            raise InputError(
                f"{self.name} has {frames} frames but {len(self.boxes)} boxes: "
                "scoring needs one box a frame"
            )


def _mark_absences(boxes: Boxes, folder: Path) -> None:
    """LaSOT and GOT-10k keep a box on every line, and list the absences beside it."""
    for name in ("full_occlusion.txt", "out_of_view.txt", "absence.label"):
        if (folder / name).exists():
            boxes[read_flags(folder / name, len(boxes))] = np.nan
    if (folder / "cover.label").exists():
        boxes[~read_flags(folder / "cover.label", len(boxes))] = np.nan


def _beside_its_frames(path: Path, name: str, is_otb: bool) -> Sequence:
    folder, truth = path.parent, read_ground_truth(path)
    # TinyTLP borrows OTB's file name, but counts from 0.
    if is_otb and not truth.is_tiny_tlp:
        truth = truth.shifted_to_zero()
    boxes = truth.boxes
    _mark_absences(boxes, folder)
    is_got10k = (folder / "meta_info.ini").exists() or (folder / "cover.label").exists()
    for place in _IMAGE_FOLDERS:
        if (folder / place).is_dir() and len(images := list_images(folder / place)) > 1:
            if is_otb and folder.name in _OTB_FIRST_IMAGE and len(images) > len(boxes):
                images = images[_OTB_FIRST_IMAGE[folder.name] - 1 :][: len(boxes)]
            recording = ImageFolder(images, _GOT10K_FRAMES_PER_SECOND if is_got10k else None)
            return Sequence(name, recording, boxes, is_got10k, truth.polygons)
    videos = list_files(folder, _VIDEO_SUFFIXES)
    videos = [file for file in videos if file.stem == "video"] or videos
    if len(videos) != 1:
        raise InputError(
            f"cannot tell which frames {path} describes: put video.mp4, or an img folder, beside it"
        )
    return Sequence(name, VideoFile(videos[0]), boxes, polygons=truth.polygons)


def _uav123(root: Path) -> Iterator[Sequence]:
    """Sequences can share a folder of images; configSeqs.m says which part each covers."""
    config = root / "configSeqs.m"
    listing = config.read_text(errors="replace") if config.exists() else ""
    spans: dict[str, list[range]] = {}
    for name, first, last in _UAV123_SPAN.findall(listing):
        spans.setdefault(name, []).append(range(int(first) - 1, int(last)))
    # UAV20L's annotations, in the same download, are another benchmark over the same images.
    for subset in sorted((root / "anno").glob("UAV123*")):
        for path in sorted(subset.glob("*.txt")):
            boxes = read_ground_truth(path).shifted_to_zero().boxes
            folder = root / "data_seq" / subset.name / re.sub(r"_\d+$", "", path.stem)
            images = list_images(folder)
            if len(images) != len(boxes):
                span = next(
                    (span for span in spans.get(path.stem, []) if len(span) == len(boxes)), None
                )
                if span is None:
                    raise InputError(
                        f"cannot tell which images of {folder} belong to {path.name}: "
                        f"put the benchmark's configSeqs.m in {root}"
                    )
                images = images[span.start : span.stop]
            yield Sequence(
                path.stem, ImageFolder(images, 10 if "10fps" in subset.name else None), boxes
            )


def _in_folder(folder: Path, files: list[str]) -> Iterator[Sequence]:
    seen: dict[str, str] = {}
    for match in filter(None, map(_GROUND_TRUTH.fullmatch, sorted(files))):
        path = folder / match.string
        if (other := seen.setdefault(path.stem.lower(), path.name)) != path.name:
            raise InputError(f"{folder} has both {other} and {path.name}: keep the right one")
        # OTB's Human4 comes with an empty file for its first target.
        if not (match["target"] and read_ground_truth(path).boxes.size == 0):
            name = folder.resolve().name + (match["target"] or "")
            yield _beside_its_frames(path, name, bool(match["otb"]))


def find_sequences(root: Path) -> list[Sequence]:
    """Every sequence in or below `root`, in order of path."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder: give one that holds labelled sequences")
    sequences: list[Sequence] = []
    for place, subfolders, files in os.walk(root, followlinks=True):
        folder = Path(place).absolute()
        subfolders.sort()
        if {"anno", "data_seq"} <= set(subfolders):
            sequences += _uav123(folder)
            subfolders.clear()
        if found := list(_in_folder(folder, files)):
            sequences += found
            subfolders.clear()
    if not sequences:
        raise InputError(
            f"{root} holds no sequences: each needs a groundtruth.txt beside its video or images"
        )
    return sequences


def _from_its_first_box(folder: Path) -> Sequence:
    path = folder / "groundtruth.txt"
    if not path.is_file() or not (images := list_images(folder)):
        raise InputError(
            f"{folder} is in list.txt but lacks its images or groundtruth.txt: "
            "unpack the whole split"
        )
    first = read_ground_truth(path).boxes[:1]
    if np.isnan(first).all():
        raise InputError(f"{path} has no box for the first frame: write x,y,w,h on its first line")
    boxes = np.full((len(images), 4), np.nan)
    boxes[:1] = first
    return Sequence(folder.name, ImageFolder(images, _GOT10K_FRAMES_PER_SECOND), boxes)


def read_got10k_split(split: Path) -> list[Sequence]:
    """The sequences in the split's list.txt, each with a box for its first frame only."""
    listing = split / "list.txt"
    names = [line.strip() for line in read_lines(listing)] if listing.is_file() else []
    if not any(names):
        raise InputError(
            f"{split} has no list.txt that names sequences: give one split, such as GOT-10k/test"
        )
    return [_from_its_first_box(split / name) for name in names if name]
