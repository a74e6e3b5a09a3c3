import numpy as np
import pytest

from edge_tracker import InputError
from edge_tracker.evaluation.annotations import read_flags, read_ground_truth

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
        "Flight 12\n\nheight,Width,y,x\n40,30,20,10.5\n,,,\n40,30,21,11\n",
        "# h w x y\n40 30 10.5 20\n# hidden\nnan nan nan nan\n40 30 11 21\n",
        '"10,5",20,30,40\nnan,nan,nan,nan\n"11,0","21,0","30,0","40,0"\n',
        "10.5 , 20 , 30 , 40\n\u22121,\u22121,\u22121,\u22121\n11,21, 30,40\n",
        "10.5,\t20,\t30,\t40\nnan,nan,nan,nan\n11,21,41,21,41,61,11,61\n",
        '"10.5,20,30,40"\n"nan,nan,nan,nan"\n"11,21,30,40"\n',
        "10,5\t20\t30\t40\n\t\t\t\n11 21\t30 40\n",
        "1,10.5,20,30,40,0\n2,5,5,5,5,1\n3,11,21,30,40,0\n",
        "10.5,30,20,20,40.5,50,30,60\nnan,nan,nan,nan,nan,nan,nan,nan\n11,21,41,21,41,61,11,61\n",
    ],
)
def test_every_form_gives_the_same_boxes(tmp_path, text):
    (tmp_path / "groundtruth.txt").write_bytes(text.encode())
    np.testing.assert_array_equal(read_ground_truth(tmp_path / "groundtruth.txt").boxes, EXPECTED)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"1,2,3,4\n1,2,3\n", "line 2: '1,2,3'"),
        (b"1,2,x,4\n1,2,3,4\n", "line 1"),
        (b"1,2,3,4\nlost\n", "line 2"),
        (b"n/a,2,3,4\n1,2,3,4\n", "line 1"),
        (b"#DIV/0!,2,3,4\n1,2,3,4\n", "line 1"),
        (b"1,2,3,4\n#N/A,#N/A,#N/A,#N/A\n", "line 2"),
        (b"1,2,3,4\nnan,2,3,4\n", "line 2"),
        (b"1,2,3,4\n1,2,inf,4\n", "line 2"),
        (b"1,2,3,4\n1,2,1_0,4\n", "line 2"),
        (b"1\t2\t3\t4\n1\t\t2\t3\t4\n", "line 2"),
        (b"m10,20,30,40,5,3,7\n", "line 1"),
        (b"x1,y1,x2,y2\n1,2,3,4\n", "line 1.*second corner"),
        (b"x_center,y_center,w,h\n1,2,3,4\n", "line 1.*centre"),
        (b"1,300\t2\t3\t4\n", "1,300, which may be thousands"),
        (b"10,5 20,0 30,0 40,0\n", "four corners or four decimals"),
        (b"10,5, 20,0, 30,0, 40,0\n", "four corners or four decimals"),
        (b"1.300;2;3;4\n", "1.300, which may be thousands"),
        (b"1,2,3,4\n10,5,20,30,40,1\n", "line 2.*6 values where the first box has 4"),
        (b"10,5,20,30,40,1\n", "line 1.*TinyTLP"),
        (b"1,1,2,3,4,0\n3,1,2,3,4,0\n", "line 2.*next frame"),
        ("1,2,3,4".encode("utf-16"), "UTF-8"),
    ],
)
def test_what_is_not_a_box_is_named(tmp_path, content, cause):
    (tmp_path / "groundtruth.txt").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_ground_truth(tmp_path / "groundtruth.txt")


@pytest.mark.parametrize("text", ["0,1,0", "0\r\n8\r\n0\r\n", '\ufeff"0";"1";"0"', "0.0 1.0 0.0"])
def test_every_form_gives_the_same_flags(tmp_path, text):
    (tmp_path / "absence.label").write_bytes(text.encode())
    assert read_flags(tmp_path / "absence.label", 3).tolist() == [False, True, False]


@pytest.mark.parametrize(("text", "cause"), [("0,nan,0", "'nan'"), ("0,1", "2 values for 3")])
def test_flags_that_do_not_fit_are_refused(tmp_path, text, cause):
    (tmp_path / "absence.label").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_flags(tmp_path / "absence.label", 3)
