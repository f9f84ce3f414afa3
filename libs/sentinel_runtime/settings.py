"""Configuration: one YAML file, overridden by `SENTINEL_*` variables."""

import os
from collections.abc import Mapping
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field, ValidationError
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from sentinel_contracts.base import Environment, Strict
from sentinel_contracts.policy import Policy

from . import yaml_file
from .endpoint import Address
from .errors import UserError
from .model_settings import ModelSettings
from .secret import Secret
from .sign_in import Origin, SignIn
from .slack_settings import SlackApprovals
from .sources import Sources

DEFAULT_FILE = Path("sentinel.yaml")
DEFAULT_DATA_DIR = Path(".sentinel")
DEFAULT_PORT = 8470


class Listen(Strict):
    host: str = Field("127.0.0.1", description="The address of this service's HTTP server.")
    port: int | None = Field(
        None, ge=1, le=65_535, description="Defaults to 8470 to 8474, by service."
    )


class BusSettings(Strict):
    url: str = Field("nats://127.0.0.1:4222", description="Separate several with commas.")
    user: str | None = None
    password: Secret | None = None
    ca_file: Path | None = Field(None, description="Turns on TLS, trusting this authority.")
    replicas: int = Field(1, ge=1, le=5, description="Of each stream.")
    stream_bytes: int = Field(256 * 2**20, ge=2**20, description="A full stream refuses more.")


class StoreSettings(Strict):
    url: str = Field(
        f"sqlite:///{DEFAULT_DATA_DIR}/sentinel.db",
        description="`sqlite:///PATH` or `postgresql://USER@HOST/NAME`.",
    )
    password: Secret | None = None
    role_passwords: dict[Literal["controller", "executor", "audit"], Secret] = Field(
        {}, description="`sentinel migrate` makes these services' PostgreSQL roles."
    )


class RedisSettings(Strict):
    url: str = Field(description="Shares rate limits between replicas.")
    password: Secret | None = None


class ReplaySettings(Strict):
    url: str = Field(description="Every tool call goes to this replay-env, and none goes live.")
    token: Secret
    data_dir: Path | None = Field(None, description="Where replay-env keeps its worlds.")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="SENTINEL_", env_nested_delimiter="__", extra="forbid", frozen=True
    )

    environments: dict[Environment, Sources] = Field({}, description="The live systems.")
    default_environment: Environment = Field("production", description="For alerts that name none.")
    policy: Policy = Field(default_factory=Policy)
    runbooks: list[Path] = Field([], description="Your own files or folders; they come first.")
    rules: list[Path] = Field([], description="Your own files or folders; they come first.")
    read_only: bool = Field(False, description="Recommend, but request and send nothing.")
    alert_secrets: dict[Literal["grafana", "pagerduty"], Secret] = Field(
        {}, description="A source listed here must sign its webhooks, and needs no token."
    )
    model: ModelSettings | None = Field(None, description="A second investigator.")
    slo_poll_seconds: float = Field(30, ge=0.1)
    audit_keys: list[Secret] = Field([], description="The first signs; all verify.")
    change_history_hours: int = Field(72, ge=1, le=24 * 90, description="How long it is kept.")
    undo_key: Secret | None = Field(None, description="The executor's; it opens earlier content.")
    public_url: Origin | None = Field(None, description="Where people open the control room.")
    sign_in: SignIn = Field(default_factory=SignIn)
    slack_approvals: SlackApprovals | None = Field(None, description="Who may decide in Slack.")

    listen: Listen = Field(default_factory=Listen)
    bus: BusSettings = Field(default_factory=BusSettings)
    store: StoreSettings = Field(default_factory=StoreSettings)
    redis: RedisSettings | None = None
    replay: ReplaySettings | None = None
    otlp_url: Address | None = Field(None, description="Send traces to this OTLP/HTTP receiver.")
    workers: int = Field(16, ge=1, le=256, description="Jobs or orders at once, in each process.")
    nats_server: Path | None = Field(None, description="The program that local mode runs.")

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings

    @classmethod
    def from_values(cls, values: Mapping[str, object]) -> Self:
        """Reads no variable."""
        settings = cls.__new__(cls)
        BaseModel.__init__(settings, **values)
        return settings


def find_file(given: Path | None = None) -> Path | None:
    """The file given, else `SENTINEL_CONFIG`, else `sentinel.yaml` here if there is one."""
    named = given or os.environ.get("SENTINEL_CONFIG")
    return Path(named) if named else DEFAULT_FILE if DEFAULT_FILE.exists() else None


def load_settings(path: Path | None, model: type[Settings] = Settings) -> Settings:
    _refuse_misspelt_variables()
    settings = _load(path, model)
    default, known = settings.default_environment, list(settings.environments)
    if not known or default in known or settings.replay:
        return settings
    if len(known) == 1 and "default_environment" not in settings.model_fields_set:
        return settings.model_copy(update={"default_environment": known[0]})
    raise UserError(
        f"{path or 'SENTINEL_* variables'}: default_environment is {default}, which is not among "
        f"the environments. Set it to {' or '.join(known)}."
    )


def _refuse_misspelt_variables() -> None:
    """Only slips of an underscore: other `SENTINEL_*` names may hold a user's secrets."""
    keys = [*Settings.model_fields, "bus__url", "store__url", "redis__url", "replay__url"]
    meant = {f"SENTINEL{key.replace('_', '')}".upper(): f"SENTINEL_{key}".upper() for key in keys}
    for name in os.environ:
        right = meant.get(name.replace("_", "").upper(), name)
        if right.upper() != name.upper():
            raise UserError(f"The variable {name} sets nothing. Did you mean {right}?")


def _load(path: Path | None, model: type[Settings]) -> Settings:
    try:
        if path is None:
            return model()
        return yaml_file.load(path, model, partial(_with_overrides, model))
    except ValidationError as error:
        raise UserError(yaml_file.explain(error, model, "SENTINEL_* variables", {})) from None
    except SettingsError as error:
        raise UserError(f"A SENTINEL_* variable should hold JSON: {error}.") from None


def _with_overrides(model: type[Settings], data: dict[str, object]) -> Settings:
    # `Settings` reads keywords that start with an underscore as options of its own.
    given = {key.replace("_", " _", 1) if key[:1] == "_" else key: v for key, v in data.items()}
    try:
        return model(**{key: v for key, v in given.items() if v is not None})  # type: ignore[arg-type]
    except ValidationError as error:
        # The file's line for an overridden key would point away from the mistake.
        variables = {name.upper() for name in os.environ}
        for problem in error.errors():
            for path in accumulate(map(str, problem["loc"]), "{}__{}".format):
                if (name := f"SENTINEL_{path.upper()}") in variables:
                    raise UserError(yaml_file.explain_one(problem, model, name, {})) from None
        raise
