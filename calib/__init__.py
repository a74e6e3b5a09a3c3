"""Fits what is measured after training: INT8 ranges, and the confidence."""
