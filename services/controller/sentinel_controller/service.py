"""The controller: the only writer of Investigation State."""

from sentinel_contracts import subjects
from sentinel_contracts.audit import QuarantinedMessage
from sentinel_contracts.jobs import Report, SloReading
from sentinel_contracts.remediation import Progress
from sentinel_runtime.bus import Bus
from sentinel_runtime.consumer import Consumer, as_model
from sentinel_runtime.redaction import scrub
from sentinel_runtime.service import Service
from sentinel_runtime.settings import Settings
from sentinel_runtime.store.migrate import open_store
from sentinel_runtime.subscriber import Subscriber
from sentinel_runtime.systems import Systems

from . import deliveries, objectives
from .api.app import create_app
from .controller import Controller
from .core.state import Rules
from .fast_lane import FastLane
from .persist import SENDER
from .runbooks import load_with_rules


def rules_of(settings: Settings) -> Rules:
    runbooks, labels = load_with_rules(settings.runbooks, settings.rules)
    systems = Systems.configured(settings)
    return Rules(settings.policy, runbooks, settings.read_only, settings.model, systems, labels)


def build(settings: Settings) -> Service:
    rules = rules_of(settings)
    for secret in settings.alert_secrets.values():
        secret.read()
    store, bus = open_store(settings.store), Bus(settings.bus, SENDER)
    controller = Controller(settings, rules, store, bus)
    app = create_app(settings)
    app.state.controller = controller

    async def take_alerts(received: list[deliveries.Received]) -> None:
        await deliveries.store(controller, received)

    async def take_reading(reading: SloReading) -> None:
        await controller.take_alerts(list(objectives.alerts_from(reading)))

    async def take_quarantined(message: QuarantinedMessage) -> None:
        await controller.quarantine([scrub(message)])

    read_alert = deliveries.BusReader(settings)
    alerts = Consumer(bus, subjects.ALERTS, read_alert, take_alerts, batch=2500)
    # One report may merge hundreds of Investigations, and the next may be of another outage.
    reports = Consumer(
        bus,
        subjects.REPORTS,
        as_model(Report),
        controller.take_reports,
        batch=20,
        linger=0.05,
        rush=20,
        patience=0.03,
    )
    service = Service(
        app=app,
        bus=bus,
        consumers=[
            alerts,
            reports,
            Consumer(
                bus, subjects.PROGRESS, as_model(Progress), controller.take_progress, batch=50
            ),
            Subscriber(bus, subjects.SLOS, take_reading),
            Subscriber(bus, subjects.QUARANTINE, take_quarantined),
        ],
        runners=[
            controller.relay,
            controller.sweep,
            controller.witness,
            FastLane(controller, alerts),
        ],
        first=controller.witness.look,
        checks=[store.check, controller.witness.check],
        closers=[store.close],
    )
    if settings.slack_approvals:
        from .slack import with_slack

        return with_slack(service, controller, settings.slack_approvals)
    return service
