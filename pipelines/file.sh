#!/bin/sh
# Tracks through a video file. First run: eval "$(edge-track env)"
usage='usage: file.sh FILE X,Y,W,H [SINK ...]'
file=${1:?$usage} box=${2:?$usage}
shift 2
[ $# -gt 0 ] || set -- videoconvert ! autovideosink

# A phone's video may need converting and turning. Any other passes both elements untouched.
# The shell opens the file, so that no character in its name is pipeline syntax.
exec gst-launch-1.0 -e fdsrc fd=3 ! decodebin ! video/x-raw \
    ! videoconvert ! videoflip video-direction=auto ! edgetrack box="$box" ! "$@" 3<"$file"
