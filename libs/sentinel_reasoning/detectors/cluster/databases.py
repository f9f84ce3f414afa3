"""Databases that turn clients away, as the clients' drivers report it."""

import asyncio
import re
from dataclasses import dataclass

from sentinel_contracts.base import name_of
from sentinel_contracts.causes import Cause
from sentinel_contracts.evidence import Basis, Evidence, EvidenceKind
from sentinel_contracts.tools import infra

from ...kube import health, reads
from ...kube.addresses import Directory, addresses, environment, is_database
from ...kube.case import Case, Logged, workload_detector
from ...kube.rules import listed, words
from ...registry import survey
from ...scene import Scene
from .dns import LOOKUP_FAILED

_EXHAUSTED = re.compile(
    r"too many (?:connections|clients)|connection slots are reserved|max_user_connections"
    r"|ER_CON_COUNT_ERROR|SQL Error: 1040\b|max number of clients reached|ORA-000(?:18|20)",
    re.I,
)
_READ_ONLY = re.compile(
    r"with the --(?:super-)?read-only option|in a read[- ]only transaction|running in read-only"
    r"|READONLY You can't write|connection is read-only|database is read-only|NotWritablePrimary"
    r"|SQL Error: (?:1290|1836)\b|ER_READ_ONLY_MODE",
    re.I,
)
_REJECTED = re.compile(
    r"Access denied for user|password authentication failed|Login failed for user|ORA-01017"
    r"|ER_ACCESS_DENIED|WRONGPASS|NOAUTH |Mongo\w*:? Authentication failed|SQL Error: 104[45]\b"
)
_UNREACHED = re.compile(
    r"Communications link failure|Can't connect to (?:MySQL )?server|could not connect to server"
    r"|connection to server at .{0,200}failed|Connection to \S+ refused|JDBCConnectionException"
    r"|Mongo(?:Socket\w*Exception|NetworkError)|SequelizeConnectionRefused|failed to connect to `"
    r"|TCP/IP connection to the host|(?:ECONNREFUSED|dial tcp) \S+:(?:33\d\d|543\d|2701\d)\b"
    r"|Connection\._handle(?:NetworkError|ConnectTimeout)"
)
_NO_LISTENER = re.compile(r"(?i)refused|timed? ?out|no route to host|connection reset")
_DRIVER_GAVE_UP = re.compile(r"Cannot enqueue \w+ after fatal error|PROTOCOL_CONNECTION_LOST")
_GREETED = re.compile(r"Handshake\.ErrorPacket")
"""The server itself sent the error, so the port is right."""

_SERVER_FAULTS = {
    Cause.DATABASE_CONNECTIONS_EXHAUSTED: (
        _EXHAUSTED,
        "has no connections left",
        "End the sessions that hold the connections of {}, or raise its connection limit.",
    ),
    Cause.DATABASE_READ_ONLY: (
        _READ_ONLY,
        "is read-only",
        "Make the primary of {} writable again, or point its clients at the current primary.",
    ),
}
_SEARCHES = ("too many c", "read-only", "read only")


@dataclass(frozen=True)
class _Server:
    status: infra.WorkloadStatus
    certain: bool
    """No other database could as well be the one that the client uses."""

    @property
    def name(self) -> str:
        return name_of(self.status.component)


@survey
async def turned_away(scene: Scene) -> None:
    """Clients stay ready while their writes fail, so only their logs tell."""
    workloads = await reads.workloads(scene)
    if not workloads.output:
        return
    for result in await asyncio.gather(*(reads.logs(scene, contains=text) for text in _SEARCHES)):
        for line in result.output.lines if result.output else []:
            fresh = line.time is None or line.time >= scene.since - health.RECENT
            said = _EXHAUSTED.search(line.message) or _READ_ONLY.search(line.message)
            if fresh and said and line.component.startswith("service/"):
                scene.suspect(line.component, 1.3, "a database turns it away")


@workload_detector
async def server_refuses(case: Case) -> None:
    for cause, (pattern, fault, correction) in _SERVER_FAULTS.items():
        logged = await _current(case, pattern)
        evidence = [case.quote(logged, f"{case.name} logs that the database {fault}.")]
        server: _Server | None = _Server(case.status, True)
        if is_database(case.template):
            # A replica refuses writes by design, and says so in its own log.
            evidence = [] if cause is Cause.DATABASE_READ_ONLY else evidence
            for warning in (await case.warnings(case.status.pods, "Unhealthy"))[:20]:
                seen = health.last_seen(warning.event)
                fresh = seen is None or seen >= case.scene.since - health.RECENT
                if fresh and pattern.search(warning.message):
                    evidence.append(case.quote(warning, f"A probe finds that {case.name} {fault}."))
        elif logged:
            server = await _server(case)
            evidence.append(case.state() if case.failing else None)
        if not any(evidence):
            continue
        name = f"The database {server.name}" if server else "A database"
        victim = "" if is_database(case.template) else f", so clients such as {case.name} fail"
        if server and server.status is not case.status:
            case.scene.suspect(server.status.component, 1.8, f"{case.name} says that it {fault}")
            evidence.append(await _running(case, server))
        case.conclude(
            cause,
            f"{name} {fault}{victim}.",
            evidence,
            correction.format(server.name if server else "the database"),
            component=server.status.component if server else None,
            strength=0.95 if server and server.certain else 0.68,
        )


@workload_detector
async def client_misconfigured(case: Case) -> None:
    if is_database(case.template):
        return
    rejected = await _current(case, _REJECTED)
    if rejected:
        summary = f"{case.name} uses the wrong database port."
        case.rule_out(Cause.DATABASE_WRONG_PORT, summary, [], "The database answers it.")
        case.conclude(
            Cause.DATABASE_CREDENTIALS_REJECTED,
            f"The database rejects the credentials of {case.name}.",
            [
                case.quote(rejected, f"{case.name} logs that the database denies it access."),
                case.state() if case.failing else None,
            ],
            f"Correct the database user and password in {_settings(case)}, and restart it.",
            strength=0.93 if case.failing else 0.7,
            part=lambda spec: [(c.env, c.env_from) for c in spec.containers],
        )
        return
    if not case.failing:
        return
    unreached = await _current(case, _UNREACHED)
    logged = unreached or await _current(case, _DRIVER_GAVE_UP)
    if not logged or await _current(case, _EXHAUSTED) or await _current(case, LOOKUP_FAILED):
        return
    server = await _server(case)
    said = case.quote(logged, f"{case.name} logs that it cannot connect to its database.")
    if server and not await _accepts_connections(case, server):
        case.scene.suspect(server.status.component, 1.8, f"{case.name} cannot connect to it")
        summary = f"{case.name} may be using the wrong database port."
        because = f"{server.name} is itself not serving."
        case.rule_out(Cause.DATABASE_WRONG_PORT, summary, [said], because)
        return
    evidence = [said, await _running(case, server) if server else None, case.state()]
    where = f"{server.name} is serving" if server else "the database is out of sight"
    if not unreached and await case.logged(_GREETED):
        case.conclude(
            Cause.DATABASE_CREDENTIALS_REJECTED,
            f"The database turns {case.name} away as it logs in, although {where}.",
            evidence,
            f"Check the database user and password in {_settings(case)}.",
            basis=Basis.SIGNAL,
            strength=0.75,
        )
        return
    refused = bool(unreached and await case.logged(_NO_LISTENER))
    shown = refused and server is not None and bool(case.crashing)
    case.conclude(
        Cause.DATABASE_WRONG_PORT,
        f"Nothing answers at the database port that {case.name} uses, although {where}.",
        evidence,
        f"Correct the database port in {_settings(case)}, and restart it.",
        basis=Basis.MECHANISM if shown else Basis.SIGNAL,
        strength=0.8 if shown else 0.7 if unreached else 0.6,
        part=lambda spec: [(c.env, c.env_from) for c in spec.containers],
    )
    if not unreached:
        # The driver hid the first error, and a refused login ends the same way.
        case.conclude(
            Cause.DATABASE_CREDENTIALS_REJECTED,
            f"The database connection of {case.name} fails as it opens, although {where}.",
            evidence,
            f"Check the database user, password and port in {_settings(case)}.",
            basis=Basis.SIGNAL,
            strength=0.58,
        )


async def _current(case: Case, pattern: re.Pattern[str]) -> Logged | None:
    """A line from before a restart that cured it, or from long ago, is history."""
    logged = await case.logged(pattern)
    if not logged or case.crashing:
        return logged
    time = logged.line.time
    stale = logged.line.previous or (time and time < case.scene.since - health.RECENT)
    return None if stale else logged


async def _server(case: Case) -> _Server | None:
    """The client's database. Its address is often in a Secret, so other traces of it count."""
    scene = case.scene
    workloads, routing, logs = await asyncio.gather(
        reads.workloads(scene), reads.routing(scene), reads.logs(scene, case.status.component)
    )
    statuses = workloads.output.workloads if workloads.output else []
    servers = [s for s in statuses if is_database(health.template(s))]
    directory = Directory(routing.output.services if routing.output else [], case.namespace)
    hosts = {address.host for address in addresses(environment(case.template, []))}
    for line in logs.output.lines if logs.output else []:
        hosts.update(
            re.findall(r"(?:://|server on '|server at \"|Connection to )([\w.-]+)", line.message)
        )
    used = {route.component for host in hosts if (route := directory.resolve(host))}
    used |= {callee for caller, callee in scene.calls if caller == case.status.component}
    secrets = _secret_names(case.status)
    vocabulary = {word for name in (case.name, *secrets) for word in words(name)}

    def ties(server: infra.WorkloadStatus) -> tuple[bool, bool, bool, int]:
        variables = environment(health.template(server), [])
        holds = {v for k, v in variables.items() if re.search(r"_(?:DATABASE|DB|USER)$", k)}
        named = set(words(name_of(server.component)))
        return (
            server.component in used,
            bool(secrets & _secret_names(server)),
            any(words(name) and set(words(name)) <= vocabulary for name in holds),
            len(named & vocabulary),
        )

    ranked = sorted(servers, key=lambda s: (ties(s), health.is_unwell(s, scene.now)), reverse=True)
    if not ranked:
        return None
    return _Server(ranked[0], len(ranked) == 1 or ties(ranked[0]) > ties(ranked[1]))


async def _accepts_connections(case: Case, server: _Server) -> bool:
    component = server.status.component
    routing, probes = await reads.routing(case.scene), await reads.probes(case.scene, component)
    results = [probe.success for probe in (probes.output.probes if probes.output else [])]
    hollow = any(
        route.endpoints and not any(subset.addresses for subset in route.endpoints.subsets)
        for route in (routing.output.services if routing.output else [])
        if route.component == component
    )
    pods = health.live_pods(server.status)
    return any(map(health.is_ready, pods)) and not hollow and (any(results) or not results)


async def _running(case: Case, server: _Server) -> Evidence:
    pods = health.live_pods(server.status)
    claim = f"The database {server.name} has "
    claim += f"{sum(map(health.is_ready, pods))} of {len(pods)} pods ready."
    source = await reads.workloads(case.scene)
    return case.scene.observe(server.status.component, EvidenceKind.STATE, claim, source)


def _secret_names(status: infra.WorkloadStatus) -> set[str]:
    found = set()
    for container in health.template(status).containers:
        found |= {source.secret_ref.name for source in container.env_from if source.secret_ref}
        references = (v.value_from.secret_key_ref for v in container.env if v.value_from)
        found |= {reference.name for reference in references if reference}
    return found


def _settings(case: Case) -> str:
    secrets = _secret_names(case.status)
    return f"the settings of {case.name}" + (f" (Secret {listed(secrets)})" if secrets else "")
