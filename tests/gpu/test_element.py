"""The element on NVMM frames, with stand-ins for the Jetson and for TensorRT."""

import subprocess

from edge_tracker.video.gst import Gst
from tests.gpu.fake_jetson import jetson_elements
from tests.helpers import box_option, worst_iou
from tests.video.test_element import PATIENCE_NS, box_in, fields_of
from tests.video.test_element_plugin import PIPELINES


def test_the_csi_line_tracks_in_nvmm_and_says_that_it_cannot_draw_there(
    surfaces,
    fake_tensorrt,
    fake_driver,
    clip,
    opening,
    tmp_path,
):
    (tmp_path / "gst-launch-1.0").symlink_to("/bin/echo")
    command = [PIPELINES / "csi.sh", "0", box_option(opening[0][1])]
    line = subprocess.check_output(command, env={"PATH": str(tmp_path)}, text=True)
    # A file stands in for the camera, and must lose no frames.
    camera = f"filesrc location={clip} ! decodebin ! jpegenc ! nvv4l2decoder mjpeg=1 ! "
    line = camera + line[line.index("nvvidconv") :].replace("queue leaky=downstream", "queue")
    with jetson_elements(surfaces):
        pipeline = Gst.parse_launch(line.replace("draw-rect=false", "draw-rect=true"))
        pipeline.set_state(Gst.State.PLAYING)
        boxes, warnings, kind = [], [], Gst.MessageType
        kinds = kind.ELEMENT | kind.WARNING | kind.ERROR | kind.EOS
        try:
            while (
                said := pipeline.get_bus().timed_pop_filtered(PATIENCE_NS, kinds)
            ).type != kind.EOS:
                assert said.type != kind.ERROR, said.parse_error()
                if said.type == kind.WARNING:
                    warnings.append(said.parse_warning()[0].message)
                else:
                    boxes.append(box_in(fields_of(said)))
        finally:
            pipeline.set_state(Gst.State.NULL)
    assert worst_iou(boxes, opening) > 0.6
    assert len(warnings) == 1 and "cannot draw in NVMM" in warnings[0]
    assert fake_driver.calls["cuGraphicsEGLRegisterImage"] == 8
    assert fake_driver.calls["cuMemcpy2DAsync"] == 0
