"""One function for each Tool Contract."""

from . import changes, comms, infra, observe, repo
from .handlers import HANDLERS

__all__ = ["HANDLERS", "changes", "comms", "infra", "observe", "repo"]
