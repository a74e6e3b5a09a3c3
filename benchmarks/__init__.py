"""Measurements beside other trackers. Not part of the installed package."""
