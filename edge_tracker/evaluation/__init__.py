"""Scores trackers on labelled sequences."""
