"""The element, registered in this process, in real pipelines."""

from contextlib import contextmanager
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from edge_tracker import Tracker
from edge_tracker.video.element import register
from edge_tracker.video.element_reports import GstAnalytics
from edge_tracker.video.gst import GLib, Gst, GstVideo
from edge_tracker.video.gst_frames import FrameMapper
from edge_tracker.video.gst_memory import mapping
from edge_tracker.video.pictures import to_bgr
from tests.helpers import FORMATS, box_option, iou, worst_iou

PATIENCE_NS = 60 * Gst.SECOND
FRAME_NS = Gst.SECOND // 30
GREEN = (80, 230, 60)

register()


class Rig:
    """Pushes one picture at a time through `before ! edgetrack ! appsink`."""

    def __init__(self, properties, before):
        self.pipeline = Gst.parse_launch(
            f"appsrc name=source format=time ! {before} ! edgetrack name=tracker {properties} "
            "! appsink name=sink sync=false async=false"
        )
        self.source, self.element, self.sink = map(
            self.pipeline.get_by_name, ("source", "tracker", "sink")
        )
        self.bus, self.count = self.pipeline.get_bus(), 0

    def send(self, picture, has_timestamp=True):
        height, width = picture.shape[:2]
        caps = f"video/x-raw,format=BGRx,width={width},height={height},framerate=30/1"
        self.source.set_property("caps", Gst.Caps.from_string(caps))
        buffer = Gst.Buffer.new_wrapped(cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA).tobytes())
        if has_timestamp:
            buffer.pts = self.count * FRAME_NS
        self.count += 1
        self.source.emit("push-buffer", buffer)

    def step(self, picture, **options):
        """What came out: the sample, the message's fields (or None), and any warnings."""
        self.send(picture, **options)
        sample = self.sink.emit("try-pull-sample", PATIENCE_NS)
        out = SimpleNamespace(sample=sample, buffer=sample.get_buffer(), said=None, warnings=[])
        while message := self.bus.pop():
            if message.type == Gst.MessageType.ELEMENT:
                out.said = fields_of(message)
            elif message.type == Gst.MessageType.WARNING:
                out.warnings.append(message.parse_warning()[0].message)
        return out

    def error(self):
        message = self.bus.timed_pop_filtered(PATIENCE_NS, Gst.MessageType.ERROR)
        assert message.src == self.element
        return message.parse_error()[0].message


@contextmanager
def rigged(properties, before="identity"):
    rig = Rig(properties, before)
    rig.pipeline.set_state(Gst.State.PLAYING)
    try:
        yield rig
    finally:
        rig.pipeline.set_state(Gst.State.NULL)


def fields_of(message):
    structure = message.get_structure()
    names = map(structure.nth_field_name, range(structure.n_fields()))
    return {"name": structure.get_name(), **{name: structure.get_value(name) for name in names}}


def box_in(said):
    return said["x"], said["y"], said["width"], said["height"]


def region_of(buffer, id=1):
    region = GstVideo.buffer_get_video_region_of_interest_meta_id(buffer, id)
    return region and (region.x, region.y, region.w, region.h)


def picture_of(sample):
    with FrameMapper(sample.get_caps()).mapped(sample.get_buffer()) as frame:
        return to_bgr(frame).astype(int)


@pytest.fixture
def car(opening):
    return f"box={box_option(opening[0][1])}"


def test_cvtrackers_launch_line_gives_cvtrackers_message_and_meta(opening):
    x, y, w, h = map(round, opening[0][1])
    line = (
        f"object-initial-x={x} object-initial-y={y} object-initial-width={w} "
        f"object-initial-height={h} algorithm=CSRT draw-rect=false"
    )
    with rigged(line) as rig:
        outs = [rig.step(picture) for picture, _ in opening]
        last, properties = outs[-1].said, rig.element.props
        assert (properties.state, properties.id) == (last["state"], last["id"]) == ("tracking", 1)
        assert properties.confidence == pytest.approx(last["confidence"], abs=1e-4)
    assert worst_iou([box_in(out.said) for out in outs], opening) > 0.6
    assert [region_of(out.buffer) for out in outs] == [box_in(out.said) for out in outs]
    assert (last["name"], last["timestamp"]) == ("object", 29 * FRAME_NS)
    region = GstVideo.buffer_get_video_region_of_interest_meta_id(outs[-1].buffer, 1)
    assert GLib.quark_to_string(region.roi_type) == "object"
    assert region.get_param("object").get_uint("x") == (True, last["x"])
    if GstAnalytics:
        meta = GstAnalytics.buffer_get_analytics_relation_meta(outs[-1].buffer)
        assert meta.get_od_mtd(0)[1].get_location()[1:5] == box_in(last)
        assert meta.get_tracking_mtd(1)[1].get_info()[1:4] == (1, 0, 29 * FRAME_NS)
        assert meta.get_relation(0, 1) == GstAnalytics.RelTypes.RELATE_TO


@pytest.mark.parametrize("format", [*FORMATS, "BGRx", "GRAY16_LE"])
def test_it_tracks_and_draws_in_the_cameras_own_format(opening, car, format):
    # This size has padded rows, and chroma planes that round up.
    scene = [(picture[:-1, :-2], box) for picture, box in opening[:4]]
    outs = {}
    for draws in (False, True):
        properties = f"{car} draw-rect={draws} method=pacnet"  # which has no parts to draw
        with rigged(properties, f"videoconvert ! video/x-raw,format={format}") as r:
            outs[draws] = [r.step(picture) for picture, _ in scene]
    assert worst_iou([box_in(out.said) for out in outs[True]], scene) > 0.6
    assert [out.said for out in outs[True]] == [out.said for out in outs[False]]
    plain, drawn = (picture_of(outs[draws][-1].sample) for draws in (False, True))
    x, y, w, h = box_in(outs[True][-1].said)
    edge = drawn[y, x + 4 : x + w - 4].mean(axis=0)
    if format.startswith("GRAY"):
        assert edge.min() >= plain.max()
    else:
        assert np.abs(edge - GREEN).max() < 40
    changed = np.any(plain != drawn, axis=2)
    assert not changed[y + 6 : y + h - 6, x + 6 : x + w - 6].any()
    changed[y - 4 : y + h + 4, x - 4 : x + w + 4] = False
    assert not changed.any()


def test_parts_are_drawn_inside_the_box(opening, car):
    with rigged(car) as rig:
        out = [rig.step(picture) for picture, _ in opening[:4]][-1]
    x, y, w, h = box_in(out.said)
    changed = np.any(picture_of(out.sample) != opening[3][0], axis=2)
    assert changed[y + 4 : y + h - 4, x + 4 : x + w - 4].any()


def address_of(buffer):
    with mapping(buffer, Gst.MapFlags.READ) as info:
        return info.data


@pytest.mark.parametrize("draws", [False, True])
def test_behind_a_tee_it_copies_only_to_draw(opening, car, draws):
    tee = "tee name=tee ! appsink name=other sync=false async=false tee."
    with rigged(f"{car} draw-rect={draws}", tee) as rig:
        for picture, _ in opening[:3]:
            out = rig.step(picture)
            other = rig.pipeline.get_by_name("other").emit("try-pull-sample", PATIENCE_NS)
            assert (address_of(out.buffer) != address_of(other.get_buffer())) == draws
            assert np.array_equal(picture_of(other), picture)
            assert region_of(out.buffer) and not region_of(other.get_buffer())


def test_a_lost_target_has_a_message_of_its_own_and_no_box(opening, car):
    black = np.zeros_like(opening[0][0])
    with rigged(car) as rig:
        states = []
        rig.element.connect("notify::state", lambda element, _: states.append(element.props.state))
        rig.step(opening[0][0])
        for _ in range(5):
            rig.count += 30
            out = rig.step(black)
        assert states == ["tracking", "coasting", "lost"]
    assert (out.said["name"], out.said["state"], out.said["id"]) == ("object-lost", "lost", 1)
    assert "x" not in out.said and not region_of(out.buffer) and not picture_of(out.sample).any()


def test_it_is_retargeted_stopped_and_resumed_while_playing(opening, car):
    picture = opening[0][0]
    with rigged(f"enabled=false {car}") as rig:
        properties = rig.element.props
        assert rig.step(picture).said is None and properties.state == "idle"
        properties.enabled = True
        assert iou(box_in(rig.step(picture).said), opening[0][1]) > 0.8
        properties.box = "100, 80, 60, 40"
        out = rig.step(picture)
        assert (box_in(out.said), out.said["id"]) == ((100, 80, 60, 40), 2)
        assert region_of(out.buffer, 2)
        properties.object_initial_x = 200
        assert box_in(rig.step(picture).said) == (200, 80, 60, 40)
        for bad, cause in (("9000,0,9,9", "outside"), ("1,2,3", "four"), ("inf,0,9,9", "finite")):
            properties.box = bad
            out = rig.step(picture)
            assert cause in out.warnings[0] and out.said["id"] == 3
        properties.enabled = False
        out = rig.step(picture)
        assert out.said is None and np.array_equal(picture_of(out.sample), picture)
        assert (properties.state, properties.confidence) == ("idle", 0)


def test_it_keeps_its_target_when_the_size_and_format_change(opening, car):
    with rigged(car, "videoconvert ! capsfilter name=format caps=video/x-raw,format=NV12") as rig:
        for picture, _ in opening[:10]:
            rig.step(picture)
        yuy2 = Gst.Caps.from_string("video/x-raw,format=YUY2")
        rig.pipeline.get_by_name("format").set_property("caps", yuy2)
        for picture, _ in opening[10:20]:
            out = rig.step(cv2.resize(picture, None, fx=1.5, fy=1.5))
    assert "YUY2" in out.sample.get_caps().to_string()
    assert iou(box_in(out.said), np.multiply(opening[19][1], 1.5)) > 0.6 and out.said["id"] == 1


def test_buffers_need_no_timestamps(opening, car):
    with rigged(car) as rig:
        outs = [rig.step(picture, has_timestamp=False) for picture, _ in opening[:8]]
    assert worst_iou([box_in(out.said) for out in outs], opening[:8]) > 0.6


def test_it_keeps_its_target_through_a_seek(clip, opening, car):
    pipeline = Gst.parse_launch(
        f"filesrc location={clip} ! decodebin ! edgetrack {car} ! fakesink sync=false"
    )

    def play_to_the_end():
        pipeline.set_state(Gst.State.PLAYING)
        kinds, said = Gst.MessageType.ELEMENT | Gst.MessageType.EOS | Gst.MessageType.ERROR, []
        while (message := pipeline.get_bus().timed_pop_filtered(PATIENCE_NS, kinds)).has_name(
            "object"
        ):
            said.append(fields_of(message))
        assert message.type == Gst.MessageType.EOS
        assert iou(box_in(said[-1]), opening[-1][1]) > 0.6
        return said

    try:
        play_to_the_end()
        flags = Gst.SeekFlags.FLUSH | Gst.SeekFlags.ACCURATE
        assert pipeline.seek_simple(Gst.Format.TIME, flags, Gst.SECOND * 2 // 3)
        assert [said["id"] for said in play_to_the_end()] == [1] * 10
    finally:
        pipeline.set_state(Gst.State.NULL)


def test_a_restart_selects_the_box_again_and_reads_new_options(opening, car):
    with rigged(car) as rig:
        first, *_ = [rig.step(picture).said for picture, _ in opening[:9]]
        rig.pipeline.set_state(Gst.State.READY)
        assert rig.element.props.state == "idle"
        rig.pipeline.set_state(Gst.State.PLAYING)
        assert box_in(rig.step(opening[0][0]).said) == box_in(first)
        rig.pipeline.set_state(Gst.State.READY)
        rig.element.props.effort = "most"
        assert rig.pipeline.set_state(Gst.State.PLAYING) == Gst.StateChangeReturn.FAILURE


@pytest.mark.parametrize(
    ("method", "form"),
    [("hybrid", "({}, {}, {}, {})"), ("pacnet", "{};{};{};{}"), ("aog", "[{} {} {} {}]")],
)
def test_each_method_follows_a_box_however_it_is_typed(opening, method, form):
    with rigged(f'method={method} box="{form.format(*opening[0][1])}"') as rig:
        said = [rig.step(picture).said for picture, _ in opening[:8]]
    boxes = [[each[name] for name in ("x", "y", "width", "height")] for each in said]
    assert worst_iou(boxes, opening[:8]) > 0.6


@pytest.mark.parametrize(
    ("properties", "cause"),
    [
        ("effort=most", "unknown effort 'most': use one of"),
        ("backend=npu", "unknown backend 'npu': use one of"),
        ("box=9000,0,9,9", "is outside the"),
        ("box=car", "four numbers"),
    ],
)
def test_a_bad_launch_line_is_a_bus_error(opening, properties, cause):
    rig = Rig(properties, "identity")
    try:
        rig.pipeline.set_state(Gst.State.PLAYING)
        rig.send(opening[0][0])
        assert cause in rig.error()
    finally:
        rig.pipeline.set_state(Gst.State.NULL)


def test_a_failure_while_tracking_is_a_bus_error_and_stops_the_buffer(opening, car, monkeypatch):
    monkeypatch.setattr(Tracker, "update", lambda *_: 1 / 0)
    with rigged(car) as rig:
        rig.step(opening[0][0])
        rig.send(opening[1][0])
        assert "ZeroDivisionError" in rig.error()
        assert rig.sink.emit("try-pull-sample", Gst.SECOND // 10) is None


def test_on_the_cpu_it_asks_for_system_memory():
    element = Gst.ElementFactory.make("edgetrack")
    element.props.backend = "cpu"
    pad = element.get_static_pad("sink")
    assert "NVMM" in pad.query_caps(None).to_string()
    element.set_state(Gst.State.READY)
    assert "memory:" not in pad.query_caps(None).to_string()
    element.set_state(Gst.State.NULL)
