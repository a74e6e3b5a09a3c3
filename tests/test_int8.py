import shutil

import numpy as np
import onnx
import onnxruntime
import pytest

from calib import int8, int8_accuracy
from calib.int8_graph import ConvolutionGraph
from calib.int8_views import record_views
from edge_tracker import Frame, InputError, Tracker
from edge_tracker.runtime.models import Models, write_models
from edge_tracker.runtime.onnx_session import cpu_session
from edge_tracker.runtime.probe import relative_error, run_model
from tests.helpers import box_option, follow, worst_iou


def expert(form):
    return Models().networks["expert"].files[form].read()


@pytest.fixture(scope="module")
def views(scene):
    clips = [([Frame(p) for p, _ in scene[n : n + 10]], scene[n][1]) for n in (0, 40, 80)]
    return [view for clip in record_views(Models(), "expert", clips) for view in clip]


@pytest.fixture
def uncalibrated(tmp_path):
    networks = Models().contents()
    del networks["expert"].forms["int8"], networks["expert"].forms["uint8"]
    write_models(tmp_path / "plain", Models().actor_context, networks)
    return tmp_path / "plain"


@pytest.mark.parametrize("form", ["int8", "uint8"])
def test_the_packaged_forms_agree_with_fp32(views, form):
    iou, score_change = int8.agreement(expert(form), expert("fp32"), views)
    assert 0.95 < iou < 1
    assert score_change < 0.02


def test_tensorrts_form_is_symmetric():
    graph = onnx.load_from_string(expert("int8")).graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    zero_points = [constants[n.input[2]] for n in graph.node if n.op_type == "DequantizeLinear"]
    assert len(zero_points) > 50
    assert all(point.dtype == np.int8 and not point.any() for point in zero_points)


def test_onnx_runtime_runs_the_cpus_form_in_integers(tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "fused.onnx"), 3
    onnxruntime.InferenceSession(expert("uint8"), options)
    fused = [node.op_type for node in onnx.load(tmp_path / "fused.onnx").graph.node]
    trunk = [node.op_type for node in ConvolutionGraph(expert("fp32")).trunk()]
    assert fused.count("QLinearConv") == trunk.count("Conv") > 30


def test_evening_out_channels_changes_the_weights_and_not_the_results(views):
    graph = ConvolutionGraph(expert("fp32"))
    graph.even_out_channels(views)
    evened = graph.model.SerializeToString()
    assert evened != expert("fp32")
    assert relative_error(run_model(evened, views[0]), run_model(expert("fp32"), views[0])) < 1e-3


@pytest.mark.parametrize(("has_vnni", "taken"), [(True, "int8"), (False, "fp32")])
def test_the_cpu_takes_int8_only_where_it_is_faster(monkeypatch, uncalibrated, has_vnni, taken):
    monkeypatch.setattr("edge_tracker.runtime.onnx_session.has_vnni", lambda: has_vnni)
    assert Tracker(backend="cpu").precision == taken
    options = cpu_session(expert("uint8")).get_session_options()
    assert options.get_session_config_entry("session.x64quantprecision") == str(int(not has_vnni))
    assert Tracker(backend="cpu", models=uncalibrated).precision == "fp32"


def test_a_users_video_calibrates_models_that_track(uncalibrated, clip, opening, monkeypatch):
    with pytest.raises(InputError, match=r"calib\.int8"):
        Tracker(backend="cpu", precision="int8", models=uncalibrated)
    monkeypatch.setattr("calib.int8_views._CLIPS_OF_A_VIDEO", 12)
    int8.main([str(clip), "--models", str(uncalibrated), "--output", str(uncalibrated)])
    results = follow(Tracker(backend="cpu", precision="int8", models=uncalibrated), opening)
    assert worst_iou([result.box for result in results], opening) > 0.65

    monkeypatch.setattr(int8, "_LEAST_MEDIAN_IOU", 1.0)
    with pytest.raises(SystemExit, match="too far from FP32"):
        int8.main([str(clip), "--output", str(uncalibrated / "refused")])
    assert not (uncalibrated / "refused").exists()


def test_the_report_fails_when_a_precision_loses_too_much(
    clip, opening, tmp_path, monkeypatch, capsys
):
    shutil.copy(clip, tmp_path / "video.mp4")
    (tmp_path / "groundtruth.txt").write_text("\n".join(box_option(box) for _, box in opening))
    monkeypatch.setattr(int8_accuracy, "MOST_AUC_LOST", {"fp32": 0, "fp16": 0.05, "int8": -0.2})
    assert int8_accuracy.main([str(tmp_path), "--starts", "1", "--backend", "cpu"]) == 1
    verdicts = capsys.readouterr().out.splitlines()[-3:]
    assert [("within" in line, line.split(":")[0]) for line in verdicts] == [
        (True, "fp16"),
        (False, "int8"),
        (False, "int8, TensorRT's form"),
    ]
