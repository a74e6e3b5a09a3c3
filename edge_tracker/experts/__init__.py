"""PACNet's expert, which is replaceable: ours, NanoTrack v3, or any object with its methods."""
