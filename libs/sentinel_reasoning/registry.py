"""Finds the detectors."""

import importlib
import pkgutil
from collections.abc import Callable, Coroutine
from functools import cache
from typing import Any

from . import detectors
from .scene import Scene, ServiceScene

Survey = Callable[[Scene], Coroutine[Any, Any, None]]
Detector = Callable[[ServiceScene], Coroutine[Any, Any, None]]

_surveys: list[Survey] = []
_detectors: list[Detector] = []


def survey(function: Survey) -> Survey:
    """Runs in Triage, over the whole environment. It must be cheap."""
    _surveys.append(function)
    return function


def detector(function: Detector) -> Detector:
    """Runs in Evidence Collection, on one component."""
    _detectors.append(function)
    return function


@cache
def load() -> tuple[list[Survey], list[Detector]]:
    for module in pkgutil.walk_packages(detectors.__path__, f"{detectors.__name__}."):
        importlib.import_module(module.name)
    return _surveys, _detectors
