"""replay-env as a service."""

from sentinel_runtime.errors import UserError
from sentinel_runtime.service import Service
from sentinel_runtime.settings import Settings

from .app import create_app


def build(settings: Settings) -> Service:
    if settings.replay is None:
        raise UserError("replay-env needs replay.url and replay.token in the configuration.")
    return Service(app=create_app(settings.replay.token.read(), settings.replay.data_dir))
