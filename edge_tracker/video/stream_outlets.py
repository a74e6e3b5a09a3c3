"""The two ways out for encoded video: sent as RTP, or served over RTSP."""

import threading
from dataclasses import replace
from typing import Protocol

from edge_tracker.errors import BackendError, InputError
from edge_tracker.video.gst import GLib, Gst, GstObject
from edge_tracker.video.gst_libraries import load
from edge_tracker.video.stream_address import StreamAddress

MOST_VIEWERS = 16

_ROLE = "viewer"
_CLEANUP_INTERVAL_S = 2


class Outlet(Protocol):
    address: StreamAddress

    def encoder(self) -> GstObject | None:
        """The bin that runs the launch line, or None while nobody is watching."""

    def close(self) -> None: ...


class RtpSender:
    def __init__(self, address: StreamAddress, launch_line: str) -> None:
        self.address = address
        sink = f"udpsink host={address.host} port={address.port} sync=false async=false"
        if address.host.is_loopback:
            sink += f" bind-address={address.host}"
        self._pipeline = Gst.parse_launch(f"{launch_line} ! {sink}")
        self._pipeline.set_state(Gst.State.PLAYING)

    def encoder(self) -> GstObject:
        # Also discards the warnings of a network that is down, which may come back.
        if message := self._pipeline.get_bus().pop_filtered(Gst.MessageType.ERROR):
            reason = message.parse_error()[0].message
            raise BackendError(
                f"the stream failed in {message.src.get_name()} ({reason})",
                "check that nothing else is using the encoder",
            )
        return self._pipeline

    def close(self) -> None:
        self._pipeline.set_state(Gst.State.NULL)


class RtspServer:
    """All viewers share one encoder, which runs only while there are any."""

    def __init__(self, address: StreamAddress, launch_line: str) -> None:
        rtsp, serving = _load_rtsp()
        self._remove = serving.RTSPFilterResult.REMOVE
        self._encoder: GstObject | None = None
        factory = serving.RTSPMediaFactory(launch=f"( {launch_line} )", shared=True)
        factory.connect("media-configure", self._on_first_viewer)
        # The server opens its UDP ports on every interface, so loopback does without them.
        tcp, udp = rtsp.RTSPLowerTrans.TCP, rtsp.RTSPLowerTrans.UDP
        factory.set_protocols(tcp if address.host.is_loopback else tcp | udp)
        self._server = server = serving.RTSPServer(
            address=str(address.host), service=str(address.port)
        )
        server.get_mount_points().add_factory(address.path, factory)
        server.get_session_pool().set_max_sessions(MOST_VIEWERS)
        if address.login:
            server.set_auth(_require_login(factory, *address.login))
        try:
            listening = server.create_source(None)
        except GLib.Error as error:
            raise InputError(
                f"cannot serve {address.url()} ({error.message}): "
                "give an address of this machine, and a free port"
            ) from None
        self.address = replace(address, port=server.get_bound_port())
        self._closing, self._context = threading.Event(), GLib.MainContext()
        listening.attach(self._context)
        self._thread = threading.Thread(target=self._serve, args=[listening], daemon=True)
        self._thread.start()

    def _serve(self, listening: GstObject) -> None:
        # A viewer that flew out of range never says goodbye.
        cleanup = GLib.timeout_source_new_seconds(_CLEANUP_INTERVAL_S)
        cleanup.set_callback(lambda *_: self._server.get_session_pool().cleanup() >= 0)
        cleanup.attach(self._context)
        while not self._closing.is_set():
            self._context.iteration(True)
        cleanup.destroy()
        listening.destroy()

    def _on_first_viewer(self, _: GstObject, media: GstObject) -> None:
        self._encoder = media.get_element()
        media.connect("unprepared", self._on_no_viewer)

    def _on_no_viewer(self, media: GstObject) -> None:
        if self._encoder is media.get_element():
            self._encoder = None

    def encoder(self) -> GstObject | None:
        return self._encoder

    def close(self) -> None:
        self._closing.set()
        self._context.wakeup()
        self._thread.join()
        self._server.client_filter(lambda *_: self._remove)
        self._server.get_session_pool().filter(lambda *_: self._remove)


def _load_rtsp() -> tuple[GstObject, GstObject]:
    try:
        return load("GstRtsp"), load("GstRtspServer")
    except ValueError as error:
        raise BackendError(
            f"cannot serve RTSP ({error})", "install gir1.2-gst-rtsp-server-1.0, or stream rtp://"
        ) from None


def _require_login(factory: GstObject, user: str, password: str) -> GstObject:
    """By digest, so that the password does not cross the network."""
    rtsp, serving = _load_rtsp()
    permissions, token, auth = serving.RTSPPermissions(), serving.RTSPToken(), serving.RTSPAuth()
    for permission in ("media.factory.access", "media.factory.construct"):
        permissions.add_permission_for_role(_ROLE, permission, True)
    factory.set_permissions(permissions)
    token.set_string("media.factory.role", _ROLE)
    auth.set_supported_methods(rtsp.RTSPAuthMethod.DIGEST)
    auth.add_digest(user, password, token)
    return auth
