"""Detectors, Service Priority, Evidence Reconciliation and the Confidence Level.

Private: nothing in this package is a supported import.
"""

__all__: list[str] = []
