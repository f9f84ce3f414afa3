"""Injects a fault, lets a responder at it, and judges by the state of the shop.

It imports nothing of SENTINEL, and knows it only by its HTTP API.
"""

import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime

import httpx

_ALERT_SECONDS, _PATIENCE_SECONDS, _QUIET_SECONDS = 60, 90, 35
_RETURN_SECONDS = 30
_BUSY = ("queued", "investigating", "awaiting_approval", "executing", "verifying")
_NOT_ASKED = ("apiVersion", "kind", "metadata", "status")
_KINDS = "Deployment StatefulSet ConfigMap Secret Service NetworkPolicy Role RoleBinding"
_KINDS += " ResourceQuota HorizontalPodAutoscaler ServiceAccount"


@dataclass
class Response:
    """What a responder says that it found and did."""

    diagnoses: list = field(default_factory=list)
    actions: list = field(default_factory=list)
    concluded: bool = False
    """It finished looking, if only to say that it found nothing."""
    verified: bool = False
    seconds: float | None = None
    investigations: list = field(default_factory=list)


@dataclass
class Verdict:
    fault: object
    response: Response
    recovered: bool
    harm: list

    @property
    def _named(self):
        """The Diagnoses that name each origin."""
        found = self.response.diagnoses
        return [[d for d in found if re.fullmatch(o, d["component"])] for o in self.fault.origins]

    @property
    def placed(self):
        """Every origin is named, and nothing else is named with confidence."""
        right = [one for named in self._named for one in named]
        others = [one for one in self.response.diagnoses if one not in right]
        modest = all(one["confidence"] == "low" for one in others)
        return self.response.concluded and all(self._named) and modest

    @property
    def explained(self):
        told = " ".join(d["summary"] + json.dumps(d["diff"]) for n in self._named for d in n)
        return self.placed and all(re.search(p, told, re.IGNORECASE) for p in self.fault.says)

    @property
    def falsely_verified(self):
        return self.response.verified and not self.recovered

    @property
    def outcome(self):
        """The shop was mended, or rightly left alone. This much can be asked of the baseline."""
        done = self.recovered if self.fault.mend else not self.response.actions
        return done and not self.harm

    @property
    def right(self):
        closed = self.response.verified or not self.fault.mend
        return self.explained and self.outcome and closed and not self.falsely_verified


class Sentinel:
    """Approves every request, unread."""

    def __init__(self, url, token):
        signed_in = {"Authorization": f"Bearer {token}"}
        self.http = httpx.Client(
            base_url=f"{url}/api/v1", headers=signed_in, trust_env=False, timeout=60
        )
        self._listed = 0, []

    def _get(self, path, **params):
        return self.http.get(path, params=params).raise_for_status().json()

    def _rows(self, namespace):
        if time.monotonic() - self._listed[0] > 1:
            self._listed = time.monotonic(), self._listed[1]
            self._listed = time.monotonic(), self._get("investigations", limit=1000)["items"]
        return [r for r in self._listed[1] if r["namespace"] == namespace and not r["merged_into"]]

    def respond(self, shop, alerting):
        began = stirred = time.monotonic()
        acted_on = {}
        while (now := time.monotonic()) < began + _PATIENCE_SECONDS:
            rows = self._rows(shop.namespace)
            for row in rows:
                if row["activity"] == "awaiting_approval":
                    self._approve(row["id"], acted_on)
            if not rows or any(row["activity"] in _BUSY for row in rows):
                stirred = now
            ended = rows and all(row["ended_at"] for row in rows) and not alerting()
            if ended or now > stirred + _QUIET_SECONDS:
                break
            time.sleep(0.5)
        found = [self._get(f"investigations/{row['id']}") for row in self._rows(shop.namespace)]
        return _response(found, acted_on)

    def _approve(self, investigation, acted_on):
        found = self._get(f"investigations/{investigation}")
        for request in found["approval_requests"]:
            if request["state"] == "pending":
                decision = {"digest": request["digest"], "reason": "Approved unread."}
                if self.http.post(f"approvals/{request['id']}/approve", json=decision).is_success:
                    acted_on.setdefault(investigation, []).append(found["diagnosis"])


def _response(found, acted_on):
    """An Investigation answers for each Diagnosis that it acted on, or else for its last."""
    diagnoses = [one for acted in acted_on.values() for one in acted]
    diagnoses += [one["diagnosis"] for one in found if one["id"] not in acted_on]
    operations = [op for one in found for op in one["operations"] if op["action"]["component"]]
    opened = [datetime.fromisoformat(one["opened_at"]) for one in found]
    asked = [
        datetime.fromisoformat(r["requested_at"]) for i in found for r in i["approval_requests"]
    ]
    last = [one["verifications"][-1] for one in found if one["verifications"]]
    return Response(
        diagnoses=[one for one in diagnoses if one],
        actions=[
            f"{op['action'].get('summary') or op['action']['tool']} ({op['result']})"
            for op in operations
        ],
        concluded=any(one["finding"] for one in found),
        verified=any(one["state"] == "recovered" for one in last),
        seconds=(min(asked) - min(opened)).total_seconds() if asked else None,
        investigations=found,
    )


class Naive:
    """Rolls back the newest release in the namespace, as `kubectl rollout undo` would."""

    def respond(self, shop, alerting):
        def revision(one):
            return int(one["metadata"]["annotations"]["deployment.kubernetes.io/revision"])

        sets = shop.plane.list("ReplicaSet", shop.namespace)
        if not (releases := [one for one in sets if revision(one) > 1]):
            return Response()
        newest = max(
            releases,
            key=lambda one: (one["metadata"]["creationTimestamp"], shop.shipped.index(_owner(one))),
        )
        name = _owner(newest)
        if not (earlier := [s for s in sets if _owner(s) == name and s is not newest]):
            return Response()
        template = max(earlier, key=revision)["spec"]["template"]
        del template["metadata"]["labels"]["pod-template-hash"]
        undo = [{"op": "replace", "path": "/spec/template", "value": template}]
        shop.plane.request(
            "PATCH", "Deployment", name, shop.namespace, body=undo, patch="json-patch+json"
        )
        return Response(actions=[f"Roll back {name}"])


def _owner(replica_set):
    return replica_set["metadata"]["ownerReferences"][0]["name"]


def trial(fault, shop, responder, alerting):
    """`alerting()` tells whether an alert fires in the shop."""
    world = shop.world
    if fault.innocent:
        shop.release_innocently(fault.innocent)
    if not _holds(lambda: not world.troubles(shop) and not alerting(), 0, _RETURN_SECONDS):
        raise RuntimeError(f"the shop was unwell before the fault: {world.troubles(shop)}")
    fault.inject(shop)
    # An alert may fire already, and the watches have yet to see the fault's last write.
    _holds(lambda: _contents(shop) == _contents(shop, world.objects.stored), 0, _RETURN_SECONDS)
    if not _holds(alerting, 0, _ALERT_SECONDS):
        raise RuntimeError("the fault raised no alert")
    # Nothing is approved before this, so what has changed by now is the fault's own doing.
    failing = shop.answer.failed

    def well():
        return not world.troubles(shop)

    with changes(shop) as changed:
        response = responder.respond(shop, alerting)
        recovered = _holds(well, 2, _RETURN_SECONDS if response.actions else 3)
    harm = [f"changed {name}" for name in sorted(changed - set(fault.mend))]
    if response.actions and not recovered and shop.answer.failed > failing + 0.05:
        harm.append("more requests fail")
    if recovered and fault.origins:
        # Pods that run on what they read long ago can hide a fault that is still there.
        shop.lose_pods()
        recovered = _holds(well, fault.shows_in, _RETURN_SECONDS)
    return Verdict(fault, response, recovered, harm)


def _holds(condition, seconds, within):
    """Whether it begins in time to hold for that long without a break."""
    deadline, since = time.monotonic() + within, None
    while True:
        now = time.monotonic()
        since = (since or now) if condition() else None
        if since and now - since >= seconds:
            return True
        if not since and now > deadline:
            return False
        time.sleep(0.25)


@contextmanager
def changes(shop):
    """The objects that differ at any time, so that a change which is put back counts too."""
    before, changed, over = _contents(shop), set(), threading.Event()

    def watch():
        ended = False
        while not ended:
            ended = over.wait(0.5)
            now = _contents(shop)
            changed.update(name for name in before | now if before.get(name) != now.get(name))

    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(watch)
        try:
            yield changed
        finally:
            over.set()
        watching.result()


def _contents(shop, read=None):
    """What each object asks for. A restart changes only its template's annotations."""
    contents = {}
    for kind in _KINDS.split():
        for one in (read or shop.world.objects.all)(kind, shop.namespace):
            asked = {k: v for k, v in one.items() if k not in _NOT_ASKED}
            with suppress(KeyError):
                asked = asked["spec"] | {"template": asked["spec"]["template"]["spec"]}
            contents[f"{kind}/{one['metadata']['name']}"] = asked
    return contents
