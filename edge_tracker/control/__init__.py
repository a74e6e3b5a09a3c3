"""Steering and watching a run from outside: the operator's page and MAVLink."""
