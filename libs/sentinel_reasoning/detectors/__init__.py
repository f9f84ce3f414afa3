"""Detectors. A module here is found by being here: adding one touches no other file."""
