"""The Replay Incident Environment: all 52 tools over stateful worlds.

Private: nothing in this package is a supported import.
"""

__all__: list[str] = []
