"""The Phase Controller, alert intake and the HTTP API.

Private: nothing in this package is a supported import.
"""

__all__: list[str] = []
