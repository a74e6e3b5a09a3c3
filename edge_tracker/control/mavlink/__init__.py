"""The tracker as a MAVLink camera, which can also steer a gimbal."""

from edge_tracker.control.mavlink.camera import MavlinkCamera

__all__ = ["MavlinkCamera"]
