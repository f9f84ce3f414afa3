"""Starts the servers, opens a shop for each trial, gives it a past, and sets SENTINEL to watch."""

import json
import re
import time
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import datetime

import httpx
import yaml

from sentinel_cli.local.home import Home
from sentinel_cli.local.suite import Suite
from sentinel_contracts.command import Role
from tests.support import etcd, gitops, monitoring, servers
from tests.support.kubernetes import control_plane

from .checker import Sentinel
from .kubelet import stamp
from .monitoring import RULES, SCRAPE_SECONDS
from .objects import PATHS
from .shop import Shop
from .world import World

_AGE_SECONDS = 3 * 3600
_AGED = [
    *PATHS.values(),
    *(f"/api/v1/{kind}" for kind in ("endpoints", "namespaces", "nodes")),
    *(f"/apis/apps/v1/{kind}" for kind in ("replicasets", "controllerrevisions")),
    "/apis/apiregistration.k8s.io/v1/apiservices",
    "/apis/scheduling.k8s.io/v1/priorityclasses",
    "/apis/networking.k8s.io/v1/servicecidrs",
    f"/apis/{gitops.ARGO}/applications",
    f"/apis/{gitops.FLUX}/kustomizations",
]
_WRITES = "configmap networkpolicy role rolebinding resourcequota horizontalpodautoscaler pod node"
_WRITES += " serviceaccount limitrange"
_APPROVER = "checker"


class Alerts:
    """What fires, as Prometheus has it."""

    def __init__(self, http):
        self._http, self._read = http, (0, set())

    def firing(self, namespace):
        if time.monotonic() - self._read[0] > 1:
            self._read = time.monotonic(), self._read[1]
            query = 'ALERTS{alertstate="firing",pod!~"reports.*",deployment!="reports"}'
            found = self._http.get("/api/v1/query", params={"query": query}).json()["data"][
                "result"
            ]
            self._read = time.monotonic(), {one["metric"]["namespace"] for one in found}
        return namespace in self._read[1]


@contextmanager
def staged(folder, faults, *, twins, say):
    """SENTINEL's shop for each fault, the baseline's twin of each, SENTINEL, and the alerts."""
    with ExitStack() as stack:
        say("Starting the control plane ...")
        plane = stack.enter_context(control_plane(("node-a", "node-b", "node-c")))
        gitops.define_all(plane)
        for namespace in ("argocd", "flux-system", "shop-00"):
            plane.namespace(namespace)
        world = World(plane)
        exporter = stack.enter_context(world.running())
        say("Opening the shops ...")
        shops, copies = (
            [
                _designed(world, f"{prefix}-{n:02}", folder, fault)
                for n, fault in enumerate(chosen, 1)
            ]
            for prefix, chosen in (("shop", faults), ("twin", faults if twins else []))
        )
        _open(world, shops + copies)
        _age(plane)
        world.kubelet.behind = 0

        say("Starting Prometheus, Alertmanager, PostgreSQL and SENTINEL ...")
        port, token = servers.free_port(), folder / "alertmanager-token"
        token.touch(0o600)
        webhook = {"url": f"http://127.0.0.1:{port}/api/v1/alerts/alertmanager"}
        webhook["http_config"] = {"authorization": {"credentials_file": str(token)}}
        alertmanager = stack.enter_context(
            monitoring.alertmanager(folder / "alertmanager", webhook)
        )
        store = stack.enter_context(servers.postgres()).create_database()
        prometheus = stack.enter_context(
            monitoring.prometheus(
                folder / "prometheus",
                _scraping(exporter, alertmanager),
                rules=RULES,
                history=world.past(shops),
            )
        )
        (config := folder / "sentinel.yaml").write_text(
            yaml.safe_dump(_settings(plane, prometheus, alertmanager, store))
        )
        suite = stack.enter_context(Suite(Home(folder / "sentinel"), config, port))
        token.write_text(suite.client("alertmanager", Role.ALERT_SOURCE).token)
        sentinel = Sentinel(suite.url, suite.client(_APPROVER).token)
        stack.callback(sentinel.http.close)
        http = stack.enter_context(httpx.Client(base_url=prometheus, trust_env=False, timeout=30))
        _until_watched(plane, sentinel)
        yield shops, copies, sentinel, Alerts(http)
        if world.crashes:
            raise RuntimeError(f"A stand-in failed, so the results are void.\n{world.crashes[0]}")


def _designed(world, namespace, folder, fault):
    shop = Shop(world, namespace, folder, fault.managed_by)
    fault.prepare(shop)
    return shop


def _open(world, shops):
    world.kubelet.behind = _AGE_SECONDS
    world.shops += shops
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(Shop.open, shops))
    servers.wait_until(lambda: not any(map(world.troubles, shops)), "the shops to open", 180)


def _age(plane):
    """Makes every object three hours old. The API lets no one set these times, so etcd is told."""
    recent = time.time() - _AGE_SECONDS / 2

    def earlier(match):
        at = datetime.fromisoformat(match[0]).timestamp()
        return stamp(at - _AGE_SECONDS) if at > recent else match[0]

    for path in _AGED:
        listed = plane.client.get(path).json()
        kind = {"apiVersion": listed["apiVersion"], "kind": listed["kind"].removesuffix("List")}
        text = json.dumps([kind | item for item in listed["items"]])
        etcd.put(plane, json.loads(re.sub(r"\d{4}-\d\d-\d\dT[\d:]{8}Z", earlier, text)))
    # Events are kept for an hour.
    span = {"key": b"/registry/events/", "range_end": b"/registry/events0"}
    span = {name: b64encode(key).decode() for name, key in span.items()}
    httpx.post(f"{plane.etcd}/v3/kv/deleterange", json=span, trust_env=False).raise_for_status()


def _until_watched(plane, sentinel):
    def recorded():
        mark = {"kind": "ConfigMap", "metadata": {"name": "mark"}, "data": {"at": str(time.time())}}
        plane.apply(mark, "shop-00")
        time.sleep(0.5)
        changes = sentinel.http.get("changes", params={"namespace": "shop-00"})
        return changes.is_success and "mark" in changes.text

    servers.wait_until(recorded, "SENTINEL's change history")


def _scraping(exporter, alertmanager):
    muted = {"namespace": "twin-.*", "pod": "reports-.*", "deployment": "reports"}
    job = {"job_name": "shops", "honor_labels": True, "static_configs": [{"targets": [exporter]}]}
    job["metric_relabel_configs"] = [{"action": "labeldrop", "regex": "instance"}]
    return {
        "global": dict.fromkeys(("scrape_interval", "evaluation_interval"), f"{SCRAPE_SECONDS}s"),
        "scrape_configs": [job],
        "alerting": {
            "alertmanagers": [
                {"static_configs": [{"targets": [alertmanager.removeprefix("http://")]}]}
            ],
            "alert_relabel_configs": [
                {"action": "drop", "source_labels": [label], "regex": value}
                for label, value in muted.items()
            ],
        },
    }


def _settings(plane, prometheus, alertmanager, store):
    writes = ["*", "application/argocd/*", "kustomization/flux-system/*"]
    production = {
        "prometheus": {"url": prometheus, "scrape_seconds": SCRAPE_SECONDS},
        "alertmanager": {"url": alertmanager},
        "kubernetes": plane.config("shop-00") | {"namespaces": ["shop-*"]},
        "writes": writes + [f"{kind}/*" for kind in _WRITES.split()],
    }
    policy = {"default_commander": _APPROVER, "incident_severities": ["critical", "warning"]}
    policy |= {"recovery_seconds": 6, "recovery_give_up_seconds": 45}
    return {"environments": {"production": production}, "policy": policy, "store": {"url": store}}
