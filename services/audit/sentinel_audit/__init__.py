"""Hashes sensitive payloads, chains Audit Events and verifies the chains.

Private: nothing in this package is a supported import.
"""

__all__: list[str] = []
