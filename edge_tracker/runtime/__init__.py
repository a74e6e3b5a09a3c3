"""Runs crops and networks on the CPU or the GPU, behind one interface."""
