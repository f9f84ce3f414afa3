"""Tries the steps of a drafted plan as dry runs, so that its request can show what will change."""

import asyncio
from functools import partial

from sqlalchemy import Connection

from sentinel_contracts import subjects
from sentinel_contracts.plan import DryRun, Trial
from sentinel_contracts.remediation import Action, Progress
from sentinel_contracts.tools import infra
from sentinel_runtime import clock
from sentinel_runtime.store import outbox
from sentinel_tools.gateway import Gateway
from sentinel_tools.target import read_entity

from .desk import SENDER, Desk, investigation


async def advance(desk: Desk, investigation_id: str) -> None:
    tried = None
    while True:
        state = await desk.store.read(partial(investigation, investigation_id))
        draft = state.draft if state and state.active else None
        if (
            draft is None
            or draft.job_id == tried
            or (action := draft.recommendation.action) is None
        ):
            return
        tried = draft.job_id
        gateway = await desk.gateway(investigation_id, action.environment, tried, action.namespace)
        form = await _faulty_form(gateway, action)
        trials = await asyncio.gather(*(_try(gateway, tried, step) for step in action.steps))
        dry_run = DryRun(job_id=tried, steps=trials, form=form)
        news = Progress(investigation_id=investigation_id, dry_run=dry_run)
        await desk.commit(gateway, partial(_tell, gateway.caller.work_id, news))


async def _faulty_form(gateway: Gateway, action: Action) -> str | None:
    """An investigator lacks the key that names content with a secret in it."""
    wanted = action.recovery
    if wanted is None or wanted.faulty_form is None:
        return None
    found = (await read_entity(gateway, wanted.component, change=wanted.change)).current
    return found.entity.form if found and found.entity else None


async def _try(gateway: Gateway, job_id: str, step: Action) -> Trial:
    query = infra.OperationQuery(
        operation_id=job_id,
        tool=step.tool,
        component=step.component,
        arguments=step.parameters,
        dry_run=True,
    )
    result = await gateway.read(infra.GET_OPERATION, query)
    if result.output is None or result.output.diff is None:
        return Trial(refusal=result.reason or "its backend makes no dry run")
    return Trial(diff=result.output.diff, pin=result.output.pin)


def _tell(name: str, news: Progress, connection: Connection) -> None:
    outbox.enqueue(
        connection, SENDER, [outbox.Outgoing(subjects.PROGRESS, name, news)], clock.now()
    )
