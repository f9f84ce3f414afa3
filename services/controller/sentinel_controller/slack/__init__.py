"""Approval Requests decided in Slack. The executor posts the buttons, and this hears them."""

from dataclasses import replace

from sentinel_runtime.service import Service
from sentinel_runtime.slack_settings import SlackApprovals

from ..controller import Controller
from .clicks import Clicks
from .request_url import routes
from .web import Web


def with_slack(service: Service, control: Controller, settings: SlackApprovals) -> Service:
    """Readiness does not depend on Slack: its outage must not take the API away too."""
    web, runners = Web(settings.url), list(service.runners)
    clicks = Clicks(control, settings.approvers, web)
    if settings.signing_secret:
        settings.signing_secret.read()
        service.app.include_router(routes(settings.signing_secret, clicks), include_in_schema=False)
    if settings.app_token:
        from .socket_mode import SocketMode

        settings.app_token.read()
        runners.append(SocketMode(settings.app_token, web, clicks))
    return replace(service, runners=runners, closers=[clicks.finish, web.close, *service.closers])
