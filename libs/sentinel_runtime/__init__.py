"""What every service stands on: bus, store, settings, redaction, logs and metrics.

Private: nothing in this package is a supported import.
"""

__all__: list[str] = []
