"""`sentinel diagnose`."""

import asyncio
import gc
import re
from pathlib import Path
from typing import Annotated

import typer

from sentinel_contracts.evidence import Availability, EvidenceKind
from sentinel_contracts.policy import Policy
from sentinel_controller.core.state import Rules
from sentinel_controller.runbooks import files, load_runbooks, load_with_rules
from sentinel_reasoning.labels.loading import load_rules
from sentinel_runtime.errors import UserError
from sentinel_tools.backend import Backend, ToolError

from ..diagnosing import by_hand
from ..diagnosing.captured import CapturedBackend
from ..diagnosing.live import reach
from ..diagnosing.look import Look, look
from ..terminal import complain, emit, progress, say, tell, text
from ..views import findings as view
from ..views.scripts import diagnosis_of, proposal_of
from .options import Json

_SHORT = {
    "cj": "cronjob",
    "cm": "configmap",
    "deploy": "deployment",
    "ds": "daemonset",
    "hpa": "horizontalpodautoscaler",
    "ing": "ingress",
    "netpol": "networkpolicy",
    "no": "node",
    "ns": "namespace",
    "pdb": "poddisruptionbudget",
    "po": "pod",
    "pv": "persistentvolume",
    "pvc": "persistentvolumeclaim",
    "quota": "resourcequota",
    "rs": "replicaset",
    "sa": "serviceaccount",
    "sts": "statefulset",
    "svc": "service",
}
_TARGET = re.compile(r"(?:([a-z][a-z0-9-]*)(?:\.[a-z0-9.-]+)?/)?([a-z0-9][a-z0-9.:_-]{0,252})")
_NAMESPACE = re.compile(r"[a-z0-9][a-z0-9-]{0,62}")


def diagnose(
    target: Annotated[
        str | None, typer.Argument(metavar="[KIND/NAME]", help="Such as `deploy/web`.")
    ] = None,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", help="Else the context's own.")
    ] = None,
    everywhere: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="Look at the whole cluster.")
    ] = False,
    context: Annotated[str | None, typer.Option(help="Of the kubeconfig.")] = None,
    kubeconfig: Annotated[Path | None, typer.Option(help="Else as kubectl finds it.")] = None,
    captured: Annotated[
        list[str] | None,
        typer.Option(
            "--from", metavar="PATH", help="Saved objects or a dump; `-` is standard input."
        ),
    ] = None,
    prometheus: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Else one is looked for; `none` to do without."),
    ] = None,
    rules: Annotated[list[Path] | None, typer.Option(help="Your own rules.")] = None,
    runbooks: Annotated[list[Path] | None, typer.Option(help="Your own runbooks.")] = None,
    json: Json = False,
) -> None:
    """Say what is wrong in a cluster, and why. It needs no set-up, and only reads.

    The exit status is 0 if all is well, 1 if something was found, and 2 if it could not look.
    """
    # A large cluster is millions of objects that all live until the end, so collecting only costs.
    gc.disable()

    unread: list[str] = []

    async def run() -> Look:
        if everywhere and (namespace or target):
            raise UserError("-A looks at everything. Give it neither -n nor a KIND/NAME.")
        if namespace and not _NAMESPACE.fullmatch(namespace):
            raise UserError(f"{namespace!r} is not the name of a namespace.")
        if captured and prometheus:
            raise UserError("--from reads only files. Leave out --prometheus.")
        known = _known(rules or [], runbooks or [])
        backend: Backend
        if captured:
            backend = held = CapturedBackend(captured, namespace, everywhere=everywhere)
            if namespace and namespace not in held.namespaces:
                raise UserError(f"The files hold nothing in the namespace {namespace}.")
            home, whole = held.namespace, held.namespace is None
        else:
            reached = await reach(kubeconfig, context, namespace, prometheus)
            backend, whole = reached.backend, everywhere
            home = None if everywhere else reached.namespace
            unread.extend(filter(None, [reached.unread]))
            if reached.prometheus:
                say(f"Metrics are from the Prometheus at {reached.prometheus}.")
        try:
            about = target and _component(target)
            seen = await look(backend, known, about, home, status.update, everywhere=whole)
            if not captured:
                _require_sight(seen)
            return seen
        finally:
            await backend.close()

    try:
        with progress.status("Reading the cluster") as status:
            seen = asyncio.run(run())
    except (UserError, ToolError) as error:
        complain(str(error))
        raise typer.Exit(2) from None
    _show(seen, target, context, unread, json=json)
    raise typer.Exit(bool(seen.findings))


def _known(rules: list[Path], runbooks: list[Path]) -> Rules:
    """A rule whose runbook was not given still labels and advises, and the person is told."""
    try:
        found, labels = load_with_rules(runbooks, rules)
    except UserError as missing:
        labels = load_rules(files(rules))
        found = load_runbooks(runbooks, labels)
        advice = "Give that runbook with --runbooks. Without it, the rule only labels and advises."
        progress.print(text(f"{missing}\n{advice}", "yellow"), soft_wrap=True)
    return Rules(Policy(), found, labels=labels)


def _require_sight(seen: Look) -> None:
    """Finding nothing must not pass for health where there was nothing to look at."""
    names = [raw["metadata"]["name"] for raw in seen.objects if raw["kind"] == "Namespace"]
    if seen.namespace and names and seen.namespace not in names:
        raise UserError(f"There is no namespace {seen.namespace}.")
    if not seen.findings and "Pod" not in seen.kinds:
        said = next((gap.reason for gap in seen.gaps if gap.kind is EvidenceKind.SPEC), "")
        raise UserError(f"Cannot tell without the pods: {said}")


def _component(target: str) -> str:
    """As kubectl takes it: `deploy/web`, `deployments.apps/web`, or a workload's name alone."""
    if not (named := _TARGET.fullmatch(target.strip().lower())):
        raise UserError(f"{target[:80]!r} is not KIND/NAME, such as deployment/web.")
    kind = named[1] or "service"
    singular = re.sub(r"ies$", "y", re.sub(r"(?<=ss)es$|(?<![se])s$|(?<!i)(?<=e)s$", "", kind))
    return f"{_SHORT.get(kind, singular)}/{named[2]}"


def _show(
    seen: Look, target: str | None, context: str | None, unread: list[str], *, json: bool
) -> None:
    for finding in seen.findings:
        typed = finding.action and by_hand.command(
            finding.action, seen.objects, seen.namespace, context
        )
        if json:
            found = diagnosis_of(finding.diagnosis, seen.evidence, seen.results)
            line = {"diagnosis": found, "proposal": proposal_of(finding.action)}
            emit({**line, "command": typed, "suffering": finding.suffering})
        else:
            view.show(finding, typed or None)
    gaps = (
        gap.reason
        for gap in seen.gaps
        if gap.availability is Availability.ACCESS_DENIED
        or (gap.kind in (EvidenceKind.SPEC, EvidenceKind.METRIC) and not gap.absent)
    )
    if reasons := list(dict.fromkeys([*gaps, *unread])):
        unseen = text(f"Not read: {'; '.join(reasons)[:600]}", "yellow")
        progress.print(unseen, soft_wrap=True)
    if not seen.findings and not json:
        place = target or (f"the namespace {seen.namespace}" if seen.namespace else "the cluster")
        count = f"{len(seen.objects):,} object{'s' * (len(seen.objects) != 1)}"
        tell(f"Nothing is wrong with {place} ({count} examined).")
