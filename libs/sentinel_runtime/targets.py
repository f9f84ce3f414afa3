"""The systems that SENTINEL may act on."""

from sentinel_contracts.base import Strict


class Targets(Strict):
    pass
