"""Remediation Execution: re-check, act, reconcile and verify recovery.

Private: nothing in this package is a supported import.
"""

__all__: list[str] = []
