"""Faults that were written without sight of the reasoner, and first run on finished code."""

from .fault import collector

HELD_OUT = []
fault = collector(HELD_OUT)
