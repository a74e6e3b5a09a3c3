#!/bin/sh
# Tracks from a network camera. First run: eval "$(edge-track env)"
usage='usage: rtsp.sh rtsp://HOST/PATH X,Y,W,H [SINK ...]'
url=${1:?$usage} box=${2:?$usage}
shift 2
[ $# -gt 0 ] || set -- videoconvert ! autovideosink sync=false

# rtspsrc's own latency is two seconds. Without -q, gst-launch prints the URL and any password.
exec gst-launch-1.0 -eq rtspsrc location="$url" latency=100 ! application/x-rtp,media=video \
    ! decodebin ! video/x-raw ! queue leaky=downstream max-size-buffers=1 \
    ! videoconvert ! edgetrack box="$box" ! "$@"
