"""Plays a trace of the model on the real controller, executor, witness and store.

Only the target is a stand-in. It holds each write until the trace lets it arrive, and changes
nothing, so that every read stays true. Each Remediation is made a plan of two steps.
"""

import asyncio
from contextlib import suppress
from functools import partial

from sqlalchemy import exc, select, update

from sentinel_contracts import api
from sentinel_contracts.command import Role
from sentinel_contracts.jobs import JobKind
from sentinel_contracts.remediation import Operation, Verification, VerificationState
from sentinel_contracts.tools import infra
from sentinel_contracts.tools.contract import Permission, Receipt
from sentinel_controller.core import plans
from sentinel_controller.core.inputs import RefusedError
from sentinel_executor import operations
from sentinel_runtime.errors import TransientError
from sentinel_runtime.store import tables
from tests.lifecycle.quint import told

SERVICES = {1: "payment-service", 2: "inventory-service"}
OPERATION_STATES = {"OUTCOME_UNKNOWN": "unknown"}

_reports = {}


def _two_steps(main, *_, **__):
    return plans.Plan(
        main.model_copy(update={"after": [main.model_copy(update={"recovery": None})]})
    )


class Replay:
    def __init__(self, rig, monkeypatch):
        self.rig, self.names, self.requests = rig, {}, {}
        self.sent, self.arrived, self.answers, self.executors = [], set(), {}, {}
        self._sending, self._looks = asyncio.Event(), {}
        rig.configure(approval_seconds=86_400, job_seconds=3600, update_seconds=86_400)
        rig.load("three-incidents")
        self.alerts = {
            n: next(a for a in rig.alerts if a.service == s) for n, s in SERVICES.items()
        }
        backend, report = rig.toolbox.backend, rig.report
        monkeypatch.setattr(backend, "call", partial(self._target, backend.call))
        monkeypatch.setattr(rig, "report", partial(self._report, report))
        # A write waits for as long as the trace says, however slowly the machine plays it.
        monkeypatch.setattr(asyncio, "timeout", lambda _: asyncio.Timeout(None))
        monkeypatch.setattr(plans, "around", _two_steps)
        monkeypatch.setattr(operations, "_due", partial(self._due_once, operations._due))

    async def play(self, trace):
        try:
            for number, state in enumerate(trace[1:], 2):
                move = state["last"]
                if move["name"] == "rest":
                    continue
                self.rig.wait(1)
                await getattr(self, f"_{move['name'].lower()}")(move["a"], move["b"])
                self._learn_names(state)
                if not state["restored"]:
                    await self.rig.controller.wake(list(self.names.values()))
                seen, expected = self._seen(state), _expected(state)
                assert seen == expected, f"{seen} is not {expected}, after {told(trace[:number])}"
        finally:
            for key in list(self.executors):
                await self._stop(key)

    # The model's actions.

    async def _fire(self, alert, _):
        await self.rig.controller.take_alerts([self.alerts[alert]])

    async def _timepasses(self, *_):
        await self.rig.sweep(after=600)

    async def _ask(self, i, _):
        self.rig.jobs()
        await self._command(i, api.Reinvestigate())
        await self.rig.investigate()
        self.requests[len(self.requests) + 1] = self._state(i).approval_requests[-1]

    async def _approve(self, i, _, approve=True):
        with suppress(RefusedError):
            await self.rig.answer(self._state(i).approval_requests[-1], approve=approve)

    async def _reject(self, i, _):
        await self._approve(i, _, approve=False)

    async def _handoff(self, i, _):
        to = "tomas" if self._state(i).commander != "tomas" else "ines"
        offer = (await self._command(i, api.OfferHandoff(to=to))).handoff
        await self._command(i, api.AcknowledgeHandoff(digest=offer.snapshot.digest), to)

    async def _cancel(self, i, _):
        await self._command(i, api.Cancel(reason="No.", ignore_minutes=10))

    async def _merge(self, i, j):
        with suppress(RefusedError):
            await self._command(i, api.Merge(into=self.names[j]))

    async def _claim(self, i, _):
        """One look by a new executor, which goes on until it is done or is waiting for a write."""
        name = self._state(i).approval_requests[-1].operation_id
        this = tables.operations.c.id == name
        self.rig.sql(update(tables.operations).where(this).values(wake_at=self.rig.now))
        self._looks[name] = 1
        self._sending.clear()
        executor = asyncio.create_task(operations.advance(self.rig.desk, name))
        sending = asyncio.create_task(self._sending.wait())
        await asyncio.wait([executor, sending], return_when=asyncio.FIRST_COMPLETED)
        sending.cancel()
        if not executor.done():
            self.executors[self.sent[-1]] = executor
        else:
            with suppress(TransientError):
                executor.result()

    _look = _claim

    async def _arrive(self, request, step):
        self.arrived.add(self._key(request, step))

    async def _acknowledge(self, request, step):
        key = self._key(request, step)
        self.answers[key].set()
        # A restore may have taken the operation's row.
        with suppress(exc.NoResultFound):
            await self.executors.pop(key)

    async def _crash(self, request, step):
        await self._stop(self._key(request, step))

    async def _recover(self, i, _):
        rows = tables.verifications
        this = rows.c.id == self._state(i).verification_id
        body = self.rig.store.read_now(lambda c: c.scalar(select(rows.c.body).where(this)))
        done = {"state": VerificationState.RECOVERED, "checked_at": self.rig.now}
        body = Verification.model_validate_json(body).model_copy(update=done).model_dump_json()
        self.rig.sql(update(rows).where(this).values(body=body, wake_at=None))

    async def _backup(self, *_):
        self._put_back = self.rig.backup()

    async def _restore(self, *_):
        await self.rig.controller.witness.look()
        self._put_back()

    async def _notice(self, *_):
        await self.rig.controller.witness.look()

    # The stand-ins.

    async def _target(self, call, environment, contract, arguments):
        if contract is infra.GET_OPERATION:
            state = "applied" if arguments.operation_id in self.arrived else "not_found"
            return infra.OperationStatus(state=state, idempotent=False, as_of=self.rig.now)
        if contract.permission is not Permission.REMEDIATION or getattr(arguments, "dry_run", 0):
            return await call(environment, contract, arguments)
        self.sent.append(key := arguments.operation_id)
        self._sending.set()
        await self.answers.setdefault(key, asyncio.Event()).wait()
        return Receipt(operation_id=key, changed=True)

    async def _report(self, report, job):
        """Each service is investigated once, by itself, and that serves every later round."""
        service = self.rig.state(job.investigation_id).service
        if job.kind is JobKind.RESOLVE_TARGET:
            return await report(job)
        if (key := (service, job.kind, job.component)) not in _reports:
            own = [alert for alert in self.alerts.values() if alert.service == service]
            _reports[key] = await report(job.model_copy(update={"alerts": own}))
        named = {"job_id": job.id, "attempt": job.attempt, "investigation_id": job.investigation_id}
        return _reports[key].model_copy(update=named)

    def _due_once(self, due, name, connection):
        """An executor would go on to the next step, where the trace may do something else first."""
        return due(name, connection) if self._looks.pop(name, 0) else None

    # What is compared.

    def _owners(self):
        rows = self.rig.store.read_now(lambda c: c.execute(select(tables.episodes)).all())
        owners = {row.id: row.investigation_id for row in rows}
        return {n: owners.get(alert.episode) for n, alert in self.alerts.items()}

    def _learn_names(self, state):
        for alert, name in self._owners().items():
            if name and name not in self.names.values():
                self.names.setdefault(state["store"]["owner"][alert], name)

    def _seen(self, state):
        numbers = {name: i for i, name in self.names.items()} | {None: 0}
        stored = set(self.rig._names(tables.investigations))
        each = {i: self._one(i) for i, name in self.names.items() if name in stored}
        owners = {alert: numbers.get(name, name) for alert, name in self._owners().items()}
        return each, owners, len(stored), len(self.sent), len(set(self.sent))

    def _one(self, i):
        state = self._state(i)
        ended = "merged" if state.merged_into else "cancelled" if state.cancelled else state.status
        asked = next(reversed(state.approval_requests), None)
        request = asked and (asked.state if asked.state in ("pending", "approved") else "closed")
        rows = tables.operations
        found = select(rows.c.body).where(rows.c.id == (asked and asked.operation_id))
        body = self.rig.store.read_now(lambda c: c.scalar(found))
        op, done = "none", 0
        if body:
            operation = Operation.model_validate_json(body)
            op = operation.result or OPERATION_STATES.get(operation.state, operation.state)
            done = sum(result.took_effect for result in operation.done)
        return "open" if state.active else str(ended), str(request or "none"), str(op), done

    def _state(self, i):
        return self.rig.state(self.names[i])

    def _key(self, request, step):
        return f"{self.requests[request].operation_id}.{step + 1}"

    async def _command(self, i, command, by="root"):
        self.rig.id = self.names[i]
        return await self.rig.ask(command, by, Role.ADMIN)

    async def _stop(self, key):
        executor = self.executors.pop(key)
        executor.cancel()
        with suppress(asyncio.CancelledError):
            await executor


def _expected(state):
    each = {
        i: (it["life"], it["request"], it["op"], it["done"])
        for i, it in state["store"]["each"].items()
        if it["life"] != "unborn"
    }
    sent = len(state["truth"]["sent"])
    return each, state["store"]["owner"], len(each), sent, sent
