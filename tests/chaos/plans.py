"""`make chaos`, second part: plans on a real API server, with the executor killed after each step.

Each plan pauses an app-of-apps and its child, undoes a ConfigMap and restarts its reader. A second
one resumes both. A relay in front of the write credential sees every write that takes effect.
"""

import argparse
import json
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from sentinel_cli.client import patiently
from sentinel_cli.local import processes
from sentinel_cli.local.home import Home
from sentinel_cli.local.suite import Suite
from sentinel_contracts.reads import Read, ReadResult
from sentinel_runtime import clock, crash_points
from tests.support import gitops, warm
from tests.support.fake_http import Answer, serving
from tests.support.kubernetes import control_plane, deployment

PATIENCE = 240
CHANCES = {
    "executor": "between_steps=kill:1,after_claim=kill:0.1,after_dispatch=kill:0.2",
    "controller": "before_commit=kill:0.003",
}
PROMISES = ("no step unapproved", "no step twice or out of order", "no pause forgotten")
PLAN = ["applications/root", "applications/app", "configmaps/conf", "deployments/cart"]
RESUME = PLAN[1::-1]


class Relay:
    def __init__(self, plane):
        self.plane, self.effects = plane, []

    def __call__(self, request):
        headers = {k: v for k in ("Accept", "Content-Type") if (v := request.headers.get(k))}
        sent = {"params": request.params, "content": request.body, "headers": headers}
        reply = self.plane.client.request(request.method, request.path, **sent)
        if request.method != "GET" and reply.is_success and "dryRun" not in request.params:
            self.effects.append(request.path)
        return Answer(reply.status_code, reply.content)

    def written(self, namespace):
        """What each write in the namespace went to, without the namespace in its name."""
        parts = (path.partition(f"/{namespace}/")[2] for path in self.effects)
        return [part.removesuffix(f"-{namespace}") for part in parts if part]


def handle(plane, relay, client, namespace):
    """Answers the promises that were broken."""
    git, broken = gitops.GitOps(plane, namespace), set()
    root, app = (git.application(f"{name}-{namespace}") for name in ("root", "app"))
    gitops.apply(plane, root)
    git.commit(root, app)

    def configure(text):
        metadata = {"name": "conf", "namespace": namespace}
        manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}
        git.commit(app, manifest | {"data": {"conf": text}})

    def call(act):
        return patiently(act, namespace, PATIENCE)

    def until(condition):
        return call(
            lambda: (condition(found := client.investigation(name)) and found) or time.sleep(0.5)
        )

    def history():
        named = {"component": f"configmap/{namespace}/conf", "edited_since": "2000-01-01T00:00:00Z"}
        read = Read(tool="repo.get_current_deployment", arguments=named | {"entity": True})
        edits = (client.post(ReadResult, "reads", read).output or {}).get("entity", {}).get("edits")
        return [edit for edit in edits or [] if edit["restorable"]] or time.sleep(0.5)

    def carry_out(command, body, before, steps):
        call(lambda: client.command(name, command, body))
        found = until(lambda found: any(asked.proposed_by for asked in found.pending))
        if relay.written(namespace) != before:
            broken.add(PROMISES[0])
        request = next(asked for asked in found.pending if asked.proposed_by)
        call(lambda: client.answer(request, approve=True))
        found = until(lambda found: found.operations and not found.unfinished)
        git.sync()
        if relay.written(namespace) != before + steps or found.operations[-1].result != "executed":
            broken.add(PROMISES[1])
        paused = [
            one["metadata"]["name"]
            for one in (root, app)
            if "automated" not in gitops.read(plane, one)["spec"]["syncPolicy"]
        ]
        if [pause.step.identity.name for pause in found.pauses] != paused:
            broken.add(PROMISES[2])

    configure("good")
    call(history)
    configure("bad")
    edit = call(lambda: [one for one in history() or [] if one["verb"] == "edited"])[-1]
    volumes = [{"name": "conf", "configMap": {"name": "conf"}}]
    time.sleep(1)
    plane.apply(deployment("cart", "shop/cart:v1", volumes=volumes), namespace)
    plane.rolled_out("cart", namespace)
    labels = {
        "alertname": "Down",
        "service": "cart",
        "namespace": namespace,
        "severity": "critical",
    }
    webhook = {"alerts": [{"labels": labels, "startsAt": clock.now().isoformat()}]}
    (name,) = call(lambda: client.alert(webhook, "production")).investigations

    carry_out("propose", {"runbook": "undo-change", "values": {"change": edit["id"]}}, [], PLAN)
    call(lambda: client.command(name, "cancel", {"reason": "The pause must outlive this."}))
    carry_out("resume", {}, PLAN, RESUME)
    return broken


def run(folder, plans):
    counts = Counter()
    with control_plane() as plane, serving(relay := Relay(plane)) as server:
        gitops.define_all(plane)
        namespaces = [plane.namespace() for _ in range(plans)]
        writer = plane.write_kubeconfig({}, server=server.url)
        cluster = {"kubeconfig": plane.kubeconfig, "namespaces": namespaces}
        production = {
            "kubernetes": cluster | {"write_kubeconfig": writer},
            "writes": ["*", "configmap/*", "application/*"],
        }
        suite = Suite(
            Home(folder),
            overrides={
                "environments": {"production": production},
                "policy": {"default_commander": "maya", "job_seconds": 10},
            },
            variables={name: {crash_points.VARIABLE: armed} for name, armed in CHANCES.items()},
            say=lambda line: counts.update(["processes killed"] * (" ended; " in line)),
        )
        with suite:
            client = suite.client("maya")
            # In turn: the kills between one plan's steps would use up another's three sends.
            outcomes = [handle(plane, relay, client, namespace) for namespace in namespaces]
    named = list(zip(namespaces, outcomes, strict=True))
    broken = {promise: [n for n, found in named if promise in found] for promise in PROMISES}
    return {"plans": 2 * plans, "steps": len(relay.effects), **counts}, broken


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--incidents", type=int, default=6)
    parser.add_argument("--keep", type=Path, help="a new folder to leave the logs in")
    given, began = parser.parse_args(), time.monotonic()
    # The executor is killed dozens of times, and each plan waits for every start.
    processes.popen = warm.PARENTS.popen
    with tempfile.TemporaryDirectory() as scratch:
        counts, broken = run(given.keep or Path(scratch), given.incidents)
    print(json.dumps({"seconds": round(time.monotonic() - began), **counts, **broken}, indent=1))
    sys.exit(any(broken.values()))


if __name__ == "__main__":
    main()
