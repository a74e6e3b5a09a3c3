"""Small data sets, laid out as each benchmark publishes its own."""

import cv2
import numpy as np


def write_images(folder, count, digits=4):
    """Each image's grey level is a quarter of its number."""
    folder.mkdir(parents=True)
    for number in range(1, count + 1):
        cv2.imwrite(
            str(folder / f"{number:0{digits}}.jpg"), np.full((120, 160, 3), number // 4, np.uint8)
        )


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, rows, "%g", ",")


def write_got10k(folder, boxes, cover):
    write_images(folder, len(boxes), digits=8)
    write_rows(folder / "groundtruth.txt", boxes)
    write_rows(folder / "cover.label", cover)
    write_rows(folder / "absence.label", np.equal(cover, 0))
    write_rows(folder / "cut_by_image.label", np.zeros(len(boxes)))
    (folder / "meta_info.ini").write_text("[METAINFO]\nresolution: (160, 120)\n")
    with (folder.parent / "list.txt").open("a") as names:
        print(folder.name, file=names)
