"""Frames in, from cameras, streams and files; boxes and annotated video out."""
