"""Takes one scoped job, reads through the gateway and returns a typed report.

Private: nothing in this package is a supported import.
"""

__all__: list[str] = []
