"""Training examples from labelled videos and photos."""
