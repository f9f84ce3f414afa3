"""How to reach one HTTP service, as configuration states it."""

from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from sentinel_contracts.base import Strict

from .secret import Secret


def _base_address(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("write an address that starts with http:// or https://")
    if parts.username is not None:
        raise ValueError("give the credentials as username and password, not in the address")
    if parts.query or parts.fragment:
        raise ValueError("give the base address, with no ? or # part")
    return parts.geturl().rstrip("/")


Address = Annotated[str, AfterValidator(_base_address)]


class Endpoint(Strict):
    url: Address
    token: Secret | None = Field(None, description="Sent as a bearer token.")
    username: str | None = None
    password: Secret | None = None
    headers: dict[str, str | Secret] = Field({}, description="Such as a tenant's X-Scope-OrgID.")
    ca_file: Path | None = Field(None, description="Trusted in place of the system's authorities.")
    client_certificate: Path | None = None
    client_key: Path | None = None

    @model_validator(mode="after")
    def _signs_in_one_way(self) -> Self:
        if (self.username is None) != (self.password is None):
            raise ValueError("give username and password together")
        if self.token and self.password:
            raise ValueError("give either token, or username and password")
        if self.client_key and not self.client_certificate:
            raise ValueError("client_key needs client_certificate")
        return self
