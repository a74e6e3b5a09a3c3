#!/bin/sh
# Tracks from a Jetson's CSI camera in NVMM memory, and prints each box.
# First build the NVMM shim (docs/jetson.md), and run: eval "$(edge-track env)"
usage='usage: csi.sh SENSOR X,Y,W,H [SINK ...]'
sensor=${1:?$usage} box=${2:?$usage}
shift 2
[ $# -gt 0 ] || set -- fakesink

# nvvidconv gives pitch-linear surfaces, which CUDA reads in place.
exec gst-launch-1.0 -em nvarguscamerasrc sensor-id="$sensor" \
    ! 'video/x-raw(memory:NVMM),width=1280,height=720,framerate=30/1' \
    ! nvvidconv bl-output=false output-buffers=8 ! 'video/x-raw(memory:NVMM),format=NV12' \
    ! queue leaky=downstream max-size-buffers=1 \
    ! edgetrack box="$box" backend=tensorrt draw-rect=false ! "$@"
