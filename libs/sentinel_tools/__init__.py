"""The tool gateway, and one adapter a backend.

Private: nothing in this package is a supported import.
"""

__all__: list[str] = []
