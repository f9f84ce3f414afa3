"""How far a Change is shown to be at fault."""

from enum import IntEnum


class Proof(IntEnum):
    NONE = 0
    RECENT = 1
    """Worth telling a person, and no more."""
    FITS = 2
    """It fits in time, and only that."""
    FOLLOWS = 3
    """What it changed was well until then, has failed since, and blames nothing else."""
    SHOWN = 4
    """The Complaint points into it, or only what it changed fails."""
