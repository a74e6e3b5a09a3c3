#!/bin/sh
# Tracks from a USB camera, raw or MJPEG. First run: eval "$(edge-track env)"
usage='usage: usb.sh /dev/video0 X,Y,W,H [SINK ...]'
device=${1:?$usage} box=${2:?$usage}
shift 2
[ $# -gt 0 ] || set -- videoconvert ! autovideosink sync=false

# The leaky queue drops frames rather than let them lag.
exec gst-launch-1.0 -e v4l2src device="$device" ! decodebin ! video/x-raw \
    ! queue leaky=downstream max-size-buffers=1 ! videoconvert ! edgetrack box="$box" ! "$@"
