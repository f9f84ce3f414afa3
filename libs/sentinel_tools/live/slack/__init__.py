"""Slack. Its library is loaded only where it is configured."""

from sentinel_contracts.tools import comms

from ..adapter import Adapter
from ..integration import Integration, Site
from .settings import SlackSettings


def _connect(settings: SlackSettings, site: Site) -> list[Adapter]:
    from .adapter import Slack

    return [Slack(settings, site)]


INTEGRATIONS = [
    Integration(
        "slack",
        SlackSettings,
        _connect,
        {"slack": [comms.READ_CHANNEL, comms.POST_INTERNAL_UPDATE, comms.REQUEST_APPROVAL]},
    )
]
