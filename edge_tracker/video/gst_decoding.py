"""Takes a pipeline from encoded or raw video to frames in memory that the tracker can read."""

from edge_tracker.video import gst_cuda, gst_nvmm
from edge_tracker.video.gst import GLib, Gst, GstObject
from edge_tracker.video.gst_frames import CUDA_CAPS, FRAME_CAPS, memory_of
from edge_tracker.video.gst_source import SINK_NAME

_DECODER_NAME = "edge_track_decoder"
# The two are joined once the decoder's output is known.
ENDING = (
    f"decodebin name={_DECODER_NAME} "
    f"appsink name={SINK_NAME} emit-signals=true enable-last-sample=false"
)

_CUDA_DECODERS = ("nvh264dec", "nvh265dec", "nvvp9dec", "nvav1dec")
_ABOVE_SOFTWARE = Gst.Rank.PRIMARY + 1
# Cameras and decoders give block-linear surfaces, which the video engine lays out in rows.
# With its default of 4 buffers, those that we hold would starve it.
_TO_NVMM_ROWS = (
    "nvvidconv bl-output=false output-buffers=8 ! "
    f'capsfilter caps="video/x-raw({gst_nvmm.FEATURE}),format=NV12"'
)
_FROM_NVMM = 'nvvidconv ! capsfilter caps="video/x-raw,format=NV12"'
# videoconvert passes on untouched any format that we can sample from.
_TO_SYSTEM = f'videoconvert ! capsfilter caps="{FRAME_CAPS}"'
_PARSERS = {"video/x-h264": "h264parse", "video/x-h265": "h265parse"}
_WHOLE_PICTURES = "stream-format=byte-stream,alignment=au"
_SOFTWARE_DECODERS = ("avdec_h264", "avdec_h265")
_TRY, _EXPOSE = 0, 1  # decodebin's answers, which have no Python names


def _set_rank(name: str, rank: int) -> None:
    if factory := Gst.ElementFactory.find(name):
        factory.set_rank(rank)


def _choose_decoders(takes_cuda: bool, takes_nvmm: bool) -> None:
    _set_rank("nvv4l2decoder", _ABOVE_SOFTWARE if takes_nvmm else Gst.Rank.NONE)
    # A Jetson's is meant for stills, and would be preferred for MJPEG.
    _set_rank("nvjpegdec", Gst.Rank.NONE)
    if takes_cuda:
        for name in _CUDA_DECODERS:
            _set_rank(name, _ABOVE_SOFTWARE)


def _announce_mjpeg(decodebin: GstObject) -> None:
    """Jetson's decoder does not tell MJPEG from the caps."""
    is_mjpeg = False

    def on_caps(_: GstObject, pad: GstObject, caps: GstObject) -> bool:
        nonlocal is_mjpeg
        is_mjpeg = caps.to_string().startswith("image/jpeg")
        return True

    def on_element(_: GstObject, element: GstObject) -> None:
        if is_mjpeg and element.find_property("mjpeg"):
            element.set_property("mjpeg", True)

    decodebin.connect("autoplug-continue", on_caps)
    decodebin.connect("element-added", on_element)


def _conversion(decoded: GstObject, takes_cuda: bool, takes_nvmm: bool) -> str:
    if (kind := decoded.get_structure(0).get_name()) in _PARSERS:
        return f'{_PARSERS[kind]} config-interval=-1 ! capsfilter caps="{kind},{_WHOLE_PICTURES}"'
    memory = memory_of(decoded)
    if memory == "NVMM":
        return _TO_NVMM_ROWS if takes_nvmm else _FROM_NVMM
    # A decoder that began in system memory moves to CUDA memory once it sees that on offer.
    either = f"{CUDA_CAPS};{FRAME_CAPS}"
    if takes_cuda and decoded.can_intersect(Gst.Caps.from_string(either)):
        return f'capsfilter caps="{either}"'
    return f"cudadownload ! {_TO_SYSTEM}" if memory == "CUDA" else _TO_SYSTEM


def _join(decodebin: GstObject, pad: GstObject, takes_cuda: bool, takes_nvmm: bool) -> None:
    pipeline = decodebin.get_parent()
    sink, decoded = pipeline.get_by_name(SINK_NAME), pad.get_current_caps() or pad.query_caps(None)
    if sink.get_static_pad("sink").is_linked() or not decoded.to_string().startswith("video/"):
        return
    try:
        conversion = Gst.parse_bin_from_description_full(
            _conversion(decoded, takes_cuda, takes_nvmm), True, None, Gst.ParseFlags.FATAL_ERRORS
        )
    except GLib.Error as error:
        decodebin.post_message(Gst.Message.new_error(decodebin, error, ""))
        return
    pipeline.add(conversion)
    conversion.link(sink)
    conversion.sync_state_with_parent()
    pad.link(conversion.get_static_pad("sink"))


def _require_video(decodebin: GstObject) -> None:
    if not decodebin.get_parent().get_by_name(SINK_NAME).get_static_pad("sink").is_linked():
        decodebin.post_message(Gst.Message.new_error(decodebin, GLib.Error("it has no video"), ""))


def prepare_ending(pipeline: GstObject, on_gpu: bool) -> None:
    """For a pipeline that ends in ENDING. `on_gpu` says that the tracker can read GPU memory."""
    takes_cuda = on_gpu and gst_cuda.is_available()
    takes_nvmm = on_gpu and gst_nvmm.is_available()
    _choose_decoders(takes_cuda, takes_nvmm)
    if takes_cuda:
        gst_cuda.share_context(pipeline)
    decodebin = pipeline.get_by_name(_DECODER_NAME)
    if takes_nvmm:
        _announce_mjpeg(decodebin)
    decodebin.connect("pad-added", _join, takes_cuda, takes_nvmm)
    decodebin.connect("no-more-pads", _require_video)


def leave_packets_to_us(pipeline: GstObject) -> None:
    """Where there is no hardware decoder, the sink gets what `gst_packets` decodes."""

    def on_choice(_: GstObject, pad: GstObject, caps: GstObject, factory: GstObject) -> int:
        return _EXPOSE if factory.get_name() in _SOFTWARE_DECODERS else _TRY

    pipeline.get_by_name(_DECODER_NAME).connect("autoplug-select", on_choice)
