"""`make demo-live`: the shop ships a bad release, and SENTINEL deals with it."""

import signal
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import yaml

from sentinel_cli.client import patiently
from sentinel_cli.local.home import Home
from sentinel_cli.local.suite import Suite
from sentinel_cli.terminal import complain, is_interactive, out, say, tell
from sentinel_cli.views.live import Follower
from sentinel_contracts.command import Role
from sentinel_contracts.investigation import Status
from sentinel_runtime.errors import UserError
from tests.support.servers import free_port

from .shop import BAD, GOOD, NAMESPACE, SERVICE, SLOWEST_P95_SECONDS, open_shop

APPROVER = "demo-approver"
_BASELINE_SECONDS = 12


def configuration(shop):
    (dsn := shop.folder / "postgres-dsn").write_text(shop.dsn)
    production = {
        "prometheus": {"url": shop.prometheus, "scrape_seconds": 1},
        "alertmanager": {"url": shop.alertmanager},
        "kubernetes": {
            "namespace": NAMESPACE,
            "kubeconfig": str(shop.kubeconfig("sentinel-reader")),
            "write_kubeconfig": str(shop.kubeconfig("sentinel-writer")),
        },
        "repositories": [{"path": str(shop.repository)}],
        "postgres": [{"dsn": {"file": str(dsn)}, "services": [SERVICE]}],
        "slos": [{"service": SERVICE, "metric": "latency_p95", "at_most": SLOWEST_P95_SECONDS}],
        "writes": [SERVICE],
    }
    return {
        "environments": {"production": production},
        "policy": {"default_commander": APPROVER, "recovery_seconds": 5},
        # SENTINEL's own polling would see the breach first, and this is Alertmanager's show.
        "slo_poll_seconds": 3600,
    }


@contextmanager
def staged(folder):
    """The shop, and SENTINEL watching it."""
    port = free_port()
    webhook = f"http://127.0.0.1:{port}/api/v1/alerts/alertmanager"
    with open_shop(folder, webhook, say) as shop:
        say("Starting SENTINEL ...")
        (config := folder / "sentinel.yaml").write_text(yaml.safe_dump(configuration(shop)))
        with Suite(Home(folder / "sentinel"), config, port, say=say) as suite:
            shop.token_file.write_text(suite.client("alertmanager", Role.ALERT_SOURCE).token)
            yield shop, suite


def play(shop, client, *, approve):
    """The Investigation, once nothing more will happen in it."""
    say("Letting Prometheus see the shop while it is well ...")
    patiently(lambda: shop.seconds_measured() >= _BASELINE_SECONDS, "Prometheus")
    _measure(shop)
    tell(f"Releasing {BAD}, which looks up a buyer's purchases with no index.", "bold")
    shop.release(BAD)
    say("Waiting for Alertmanager to call SENTINEL ...")
    opened = patiently(lambda: client.investigations().items, "the alert")[0]
    _measure(shop)
    follower = Follower(client, opened.id, out)
    found = follower.to_the_end(approve=approve)
    if not found.active:
        follower.print_postmortem()
    _measure(shop)
    return found


def _measure(shop):
    p95 = patiently(shop.p95, "Prometheus")
    tell(
        f"The Deployment names {shop.version()}. Prometheus has p95 at {p95 * 1000:.0f} ms.", "bold"
    )


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        tempfile.TemporaryDirectory(prefix="sentinel-shop-") as folder,
        staged(Path(folder)) as (shop, suite),
    ):
        found = play(shop, suite.client(APPROVER), approve=not is_interactive())
        recovered = found.status is Status.RESOLVED and shop.version() == GOOD
        tell("Resolved: recovery was verified." if recovered else found.next_step, "bold")
    return 0 if recovered else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except UserError as error:
        complain(str(error))
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
