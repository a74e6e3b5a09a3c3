"""Serves the launch line in its first argument on loopback, and prints the port.

A second argument is the port to use.
"""

import sys

import gi

gi.require_versions({"Gst": "1.0", "GstRtsp": "1.0", "GstRtspServer": "1.0"})
from gi.repository import GLib, Gst, GstRtsp, GstRtspServer  # noqa: E402

Gst.init([])
port = sys.argv[2] if len(sys.argv) > 2 else "0"
factory = GstRtspServer.RTSPMediaFactory()
factory.set_launch(f"( {sys.argv[1]} )")
factory.set_protocols(GstRtsp.RTSPLowerTrans.TCP)
server = GstRtspServer.RTSPServer(address="127.0.0.1", service=port)
server.get_mount_points().add_factory("/camera", factory)
server.attach(None)
print(server.get_bound_port(), flush=True)
GLib.MainLoop().run()
