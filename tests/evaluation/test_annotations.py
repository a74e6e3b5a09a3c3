import numpy as np
import pytest

from edge_tracker import InputError
from edge_tracker.evaluation.annotations import read_boxes

EXPECTED = [[10.5, 20, 30, 40], [np.nan] * 4, [11, 21, 30, 40]]


@pytest.mark.parametrize(
    "text",
    [
        "10.5,20,30,40\nnan,nan,nan,nan\n11,21,30,40\n",
        "10.5\t20\t30\t40\r\nNaN\tNaN\tNaN\tNaN\r\n11\t21\t30\t40",
        "10.5  20 30 40\n0 0 0 0\n 11 21 30 40 \n\n\n",
        "\ufeffx, y, w, h\n10.5, 20, 30, 40,\n-1, -1, -1, -1,\n11, 21, 30, 40,\n",
        '"10,5";"20";"30";"40"\nnan;nan;nan;nan\n11;21;30;40\n;;;\n',
        "x,y,w,h\n10.5,20,30,40\n,,,\n11,21,30,40\n",
        "1,10.5,20,30,40,0\n2,5,5,5,5,1\n3,11,21,30,40,0\n",
        "10.5,30,20,20,40.5,50,30,60\nnan,nan,nan,nan,nan,nan,nan,nan\n11,21,41,21,41,61,11,61\n",
    ],
)
def test_every_form_gives_the_same_boxes(tmp_path, text):
    (tmp_path / "groundtruth.txt").write_bytes(text.encode())
    np.testing.assert_array_equal(read_boxes(tmp_path / "groundtruth.txt"), EXPECTED)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"1,2,3,4\n1,2,3\n", "line 2: '1,2,3'"),
        (b"1,2,x,4\n1,2,3,4\n", "line 1"),
        (b"1,2,3,4\nlost\n", "line 2"),
        ("1,2,3,4".encode("utf-16"), "UTF-8"),
    ],
)
def test_what_is_not_a_box_is_named(tmp_path, content, cause):
    (tmp_path / "groundtruth.txt").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_boxes(tmp_path / "groundtruth.txt")
