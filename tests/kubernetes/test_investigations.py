"""The running services on a real API server, from an alert to a rollback."""

import re
import signal
import threading
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from sentinel_cli.local.home import Home
from sentinel_cli.local.suite import Suite
from sentinel_contracts.causes import Cause
from sentinel_contracts.investigation import Status
from sentinel_contracts.remediation import RemediationResult
from sentinel_runtime import clock
from tests.room import acts, browser
from tests.support import gitops
from tests.support.fake_http import Answer, serving
from tests.support.kubernetes import deployment
from tests.support.servers import wait_until

pytestmark = pytest.mark.xdist_group("kubernetes")

LOST = Answer(200, b"{", {"Content-Length": 500})
UNMET = {"nodeSelector": {"disk": "floppy"}}
REVISION = "deployment.kubernetes.io/revision"
SHOPS = 12
"""Environments are configured before the services start, and each test takes one."""


class Shop:
    """A namespace with one Deployment, which SENTINEL reaches through a relay."""

    def __init__(self, plane, stack):
        self.plane, self.name = plane, plane.namespace()
        self.patches = []
        """The status with which the API server answered each."""
        self.on_patch = lambda forward: forward()
        self.passing = threading.Event()
        self.passing.set()
        kubeconfig = plane.write_kubeconfig({}, self.name, stack.enter_context(serving(self)).url)
        self.settings = {"kubernetes": {"kubeconfig": kubeconfig}, "writes": ["cart"]}

    def __call__(self, request):
        if "watch" in request.params:
            # This relay passes whole answers only, so the investigator must ask each time.
            return Answer(403, b"{}")
        writes = request.method == "PATCH" and "dryRun" not in request.params

        def forward():
            passed = (key for key in ("Accept", "Content-Type") if request.headers.get(key))
            headers = {key: request.headers[key] for key in passed}
            sent = {"params": request.params, "content": request.body, "headers": headers}
            reply = self.plane.client.request(request.method, request.path, **sent)
            self.patches += [reply.status_code] if writes else []
            return Answer(reply.status_code, reply.content)

        self.passing.wait(30)
        return self.on_patch(forward) if writes else forward()

    def ship(self, version, **options):
        self.plane.apply(deployment("cart", f"shop/cart:{version}", **options), self.name)

    def run(self, version, **options):
        self.ship(version, **options)
        self.plane.rolled_out("cart", self.name)

    def wait_for_event(self, words):
        wait_until(
            lambda: any(words in e["message"] for e in self.plane.list("Event", self.name)), words
        )

    def state(self):
        """The version that it names, and how many templates it has been given."""
        found = self.plane.get("Deployment", "cart", self.name)
        image = found["spec"]["template"]["spec"]["containers"][0]["image"]
        return image.partition(":")[2], found["metadata"]["annotations"].get(REVISION)


@pytest.fixture(scope="module")
def shops(plane):
    with ExitStack() as stack:
        yield [Shop(plane, stack) for _ in range(SHOPS)]


@pytest.fixture(scope="module")
def watched(plane, custom_kinds):
    """A namespace that SENTINEL reaches with no relay, and so keeps a change history of."""
    return plane.namespace()


@pytest.fixture(scope="module")
def suite(plane, shops, watched, tmp_path_factory):
    direct = {"kubernetes": plane.config(watched), "writes": ["cart", "kustomization/*"]}
    overrides = {
        "environments": {shop.name: shop.settings for shop in shops} | {watched: direct},
        "default_environment": shops[0].name,
        "policy": {"default_commander": "zoe", "recovery_seconds": 1},
    }
    with Suite(Home(tmp_path_factory.mktemp("suite")), overrides=overrides) as suite:
        yield suite


@pytest.fixture(scope="module")
def client(suite):
    return suite.client("zoe")


@pytest.fixture
def shop(shops, suite):
    return shops.pop()


def investigate(client, shop):
    labels = {
        "alertname": "KubeDeploymentRolloutStuck",
        "deployment": "cart",
        "namespace": shop.name,
        "job": "kube-state-metrics",
        "severity": "critical",
    }
    webhook = {"alerts": [{"labels": labels, "startsAt": clock.now().isoformat()}]}
    return client.wait(client.alert(webhook, shop.name).investigations[0])


@pytest.fixture
def request_to_roll_back(client, shop):
    shop.run("v1")
    shop.ship("v2", **UNMET)
    shop.wait_for_event("node affinity/selector")
    found = investigate(client, shop)
    assert found.pending, (found.finding, found.next_step)
    (request,) = found.pending
    assert request.action.parameters["to_version"] == "v1"
    return request


def outcome(client, request):
    def finished(found):
        return found.operations and not found.unfinished

    return client.wait(request.investigation_id, finished).operations[0]


def unmet_selector(shop):
    shop.run("v1")
    shop.ship("v2", **UNMET)


def taint(shop):
    reserved = {"key": "dedicated", "value": "batch", "effect": "NoSchedule"}
    shop.plane.add_node("reserved", labels={"pool": "batch"}, taints=[reserved])
    shop.run("v1", nodeSelector={"pool": "batch"}, tolerations=[reserved])
    shop.ship("v2", nodeSelector={"pool": "batch"})


def quota(shop):
    shop.run("v1")
    limit = {"kind": "ResourceQuota", "metadata": {"name": "few"}, "spec": {"hard": {"pods": "1"}}}
    shop.plane.apply(limit, shop.name)
    wait_until(lambda: shop.plane.get("ResourceQuota", "few", shop.name)["status"], "the quota")
    shop.ship("v1", replicas=3)


def missing_account(shop):
    shop.run("v1")
    shop.ship("v2", serviceAccountName="cart-runner")


@pytest.mark.parametrize(
    ("fault", "cause", "said", "offered"),
    [
        (unmet_selector, Cause.NODE_SELECTOR_UNMET, "node affinity/selector", ["v1"]),
        (taint, Cause.TAINT_NOT_TOLERATED, "untolerated taint", ["v1"]),
        (quota, Cause.QUOTA_PODS_EXCEEDED, "exceeded quota", []),
        (missing_account, Cause.SERVICE_ACCOUNT_MISSING, '"cart-runner" not found', ["v1"]),
    ],
)
def test_what_the_control_plane_says_is_diagnosed_and_cited(
    client, shop, fault, cause, said, offered
):
    fault(shop)
    shop.wait_for_event(said)

    found = investigate(client, shop)

    assert found.diagnosis and found.diagnosis.cause == cause, found.finding
    cited = [item for item in found.evidence if item.id in found.diagnosis.supporting]
    assert any(said in f"{item.claim} {item.excerpt}" for item in cited)
    assert [request.action.parameters["to_version"] for request in found.pending] == offered
    assert not shop.patches


def test_a_deployment_changed_after_approval_is_refused(client, shop, request_to_roll_back):
    shop.passing.clear()
    client.answer(request_to_roll_back, approve=True)
    shop.run("v3")
    shop.passing.set()

    operation = outcome(client, request_to_roll_back)

    assert operation.result is RemediationResult.REFUSED and "is at revision" in operation.detail
    assert (shop.patches, shop.state()) == ([], ("v3", "3"))


def test_a_deployment_changed_while_the_write_is_on_its_way_is_refused(
    client, shop, request_to_roll_back
):
    shop.on_patch = lambda forward: shop.run("v3") or forward()
    client.answer(request_to_roll_back, approve=True)

    operation = outcome(client, request_to_roll_back)

    assert operation.result is RemediationResult.REFUSED and "v3" in operation.detail
    assert (shop.patches, shop.state()) == ([409], ("v3", "3"))


def rolled_back_once(client, shop, request):
    client.answer(request, approve=True)
    operation = outcome(client, request)
    shop.plane.rolled_out("cart", shop.name)
    assert operation.result is RemediationResult.EXECUTED and operation.unknown_at
    assert (shop.patches.count(200), shop.state()) == (1, ("v1", "3"))
    return operation


def test_a_lost_acknowledgement_leads_to_one_rollback_and_a_later_alert_is_new(
    client, shop, request_to_roll_back
):
    shop.on_patch = lambda forward: LOST if (reply := forward()).status == 200 else reply

    operation = rolled_back_once(client, shop, request_to_roll_back)

    assert operation.attempt == 1
    ended = client.wait(operation.investigation_id, lambda found: not found.active)
    assert ended.status in (Status.RESOLVED, Status.REVIEW)
    assert client.audit_problem(ended.id) is None
    assert investigate(client, shop).id != ended.id


def test_a_write_that_arrives_after_its_resend_does_nothing(client, shop, request_to_roll_back):
    delayed = []
    shop.on_patch = lambda forward: forward() if delayed else delayed.append(forward) or LOST

    operation = rolled_back_once(client, shop, request_to_roll_back)

    assert operation.attempt == 2
    assert delayed[0]().status == 409


def test_an_executor_killed_mid_action_is_reconciled(suite, client, shop, request_to_roll_back):
    def kill_before_it_hears(forward):
        if (reply := forward()).status == 200:
            suite.children.by_name["executor"].signal(signal.SIGKILL)
        return reply

    shop.on_patch = kill_before_it_hears

    assert rolled_back_once(client, shop, request_to_roll_back).attempt == 1


def test_the_room_draws_a_path_a_plan_and_the_changes_and_resumes_a_sync(
    plane, suite, client, watched
):
    git = gitops.GitOps(plane, watched)
    sync = gitops.apply(plane, git.make("Kustomization", "shop", {"path": "./cart"}))
    backend = {"service": {"name": "cart", "port": {"number": 80}}}
    ingress = {"kind": "Ingress", "metadata": {"name": "front", "namespace": watched}}
    ingress |= {"apiVersion": "networking.k8s.io/v1", "spec": {"defaultBackend": backend}}
    plane.client.post(f"/apis/networking.k8s.io/v1/namespaces/{watched}/ingresses", json=ingress)
    spec = {"selector": {"app": "cart"}, "ports": [{"port": 80}]}
    plane.apply({"kind": "Service", "metadata": {"name": "cart"}, "spec": spec}, watched)

    def release(version, **options):
        manifest = deployment("cart", f"shop/cart:{version}", **options)
        manifest["metadata"]["namespace"] = watched
        git.commit(sync, manifest | {"apiVersion": "apps/v1"})

    release("v1")
    plane.rolled_out("cart", watched)
    release("v2", **UNMET)
    wait_until(lambda: "node affinity" in str(plane.list("Event", watched)), "a pod with no node")
    labels = {"alertname": "Errors", "ingress": "front", "namespace": watched}
    alert = {"labels": labels | {"severity": "critical"}, "startsAt": clock.now().isoformat()}
    (name,) = client.alert({"alerts": [alert]}, watched).investigations

    def approve():
        acts.press(page, "Approve…")
        acts.confirm(page, "Approve")

    with browser.chromium() as chromium:
        page = chromium.new_page(viewport={"width": 320, "height": 640})
        page.set_default_timeout(60_000)
        browser.sign_in(page, f"{suite.url}/changes?environment={watched}", client.token)
        edit = page.get_by_role("listitem").filter(has_text="Deployment cart was edited")
        expect(edit).to_contain_text(re.compile("kustomize-controller.*cart:v1.*cart:v2"))
        acts.assert_usable(page)

        page.goto(f"{suite.url}/investigations/{name}")
        expect(page.locator(".hop")).to_contain_text(["cartOrigin", "frontAlerted"])
        expect(page.locator(".request")).to_contain_text(re.compile("1. Pause.*2. Roll back"))
        acts.assert_usable(page)
        acts.assert_plain(page)
        approve()
        expect(acts.region(page, "GitOps sync")).to_contain_text("paused Kustomization shop")
        assert gitops.read(plane, sync)["spec"]["suspend"]
        expect(page.locator(".standing.urgent")).to_contain_text("paused")
        acts.assert_usable(page)
        acts.assert_plain(page)

        acts.press(page, "Resume…")
        acts.confirm(page, "Request approval", Reason="Git is mended")
        approve()
        expect(acts.region(page, "GitOps sync")).to_have_count(0)
    assert not gitops.read(plane, sync)["spec"].get("suspend")
