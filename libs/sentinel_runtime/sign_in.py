"""Settings for signing in to the control room."""

from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from sentinel_contracts.base import Strict

from .secret import Secret

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def _origin(url: str) -> str:
    """As a browser writes it in `Origin`."""
    parts = urlsplit(url.strip().lower())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.path.strip("/"):
        raise ValueError("write a scheme and a host, with no path: https://sentinel.example.com")
    usual = ":443" if parts.scheme == "https" else ":80"
    return f"{parts.scheme}://{parts.netloc.removesuffix(usual)}"


def _protected(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme != "https" and not (parts.scheme == "http" and parts.hostname in _LOOPBACK):
        raise ValueError("must start with https://")
    return url


Origin = Annotated[str, AfterValidator(_origin)]


class Oidc(Strict):
    issuer: Annotated[str, AfterValidator(_protected)]
    client_id: str
    client_secret: Secret
    roles: dict[Literal["viewer", "responder", "approver", "admin"], list[str]] = Field(
        min_length=1, description="The groups that hold each role. `*` is everyone."
    )
    name_claim: str = Field("email", description="Approvals and policy know a person by it.")
    groups_claim: str = "groups"
    scopes: list[str] = Field(["email", "profile"], description="Asked for besides `openid`.")
    ca_file: Path | None = Field(None, description="Trusted in place of the system's authorities.")


class SignIn(Strict):
    session_hours: float = Field(12, gt=0, le=720)
    oidc: Oidc | None = None
