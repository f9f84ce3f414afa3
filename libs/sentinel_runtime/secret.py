"""A secret named in configuration, and read only by the service that uses it."""

import os
from pathlib import Path
from typing import Self

from pydantic import model_validator

from sentinel_contracts.base import Strict

from .errors import UserError


class Secret(Strict):
    """`{env: NAME}` or `{file: PATH}`. The value itself never stands in configuration."""

    env: str | None = None
    file: Path | None = None

    @model_validator(mode="before")
    @classmethod
    def _refuse_a_value(cls, given: object) -> object:
        if isinstance(given, str):
            raise ValueError("write {env: NAME} or {file: PATH}, not the secret itself")
        return given

    @model_validator(mode="after")
    def _names_one_place(self) -> Self:
        if (self.env is None) == (self.file is None):
            raise ValueError("give either env or file")
        return self

    def read(self) -> str:
        """Reads on every call, so that a rotated file takes effect."""
        if self.file is None:
            if value := os.environ.get(self.env or ""):
                return value
            raise UserError(f"The variable {self.env} is not set. It should hold a secret.")
        try:
            return self.file.expanduser().read_text(encoding="utf-8-sig").strip()
        except OSError as error:
            raise UserError(f"Cannot read the secret in {self.file}: {error.strerror}.") from error
