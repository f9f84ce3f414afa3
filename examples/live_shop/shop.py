"""A small shop on real servers: PostgreSQL, git, a Kubernetes control plane and its monitoring.

No container runs. Where a kubelet would start a pod's image, this starts that commit's source.
"""

import os
import secrets
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from shutil import copytree, ignore_patterns

import httpx
import psycopg
import yaml
from psycopg.conninfo import make_conninfo

from tests.support import monitoring, servers
from tests.support.kubernetes import control_plane, deployment

NAMESPACE, SERVICE = "shop", "checkout"
GOOD, BAD = "v1.0.0", "v1.1.0"
SLOWEST_P95_SECONDS = 0.25

_HERE = Path(__file__).parent
_COMMIT = "shop.example/git-commit"
_BUYERS, _PURCHASES, _SHOPPERS = 100_000, 1_500_000, 6
_SCAN_SECONDS = 0.12
_P95 = (
    "histogram_quantile(0.95, "
    "sum by (service, le) (rate(http_request_duration_seconds_bucket[4s])))"
)


class Shop:
    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        self.repository = folder / "repository"
        self.token_file = folder / "alertmanager-token"
        self._ports = {GOOD: servers.free_port(), BAD: servers.free_port()}
        self._pods, self._serving = {}, None

    def open(self, webhook_url, say):
        say("Starting PostgreSQL ...")
        self._stock(self._stack.enter_context(servers.postgres()))
        self._commits = self._develop()
        say("Starting Prometheus and Alertmanager ...")
        self._monitor(webhook_url)
        say("Starting etcd and the Kubernetes control plane ...")
        # Pods end after the kubelet that starts them.
        self._stack.callback(lambda: [pod.close() for pod in self._pods.values()])
        self.plane = self._stack.enter_context(control_plane())
        self.plane.kubelet.on_start, self.plane.kubelet.on_stop = self._start_pod, self._stop_pod
        self.plane.namespace(NAMESPACE)
        for manifest in yaml.safe_load_all((_HERE / "rbac.yaml").read_text()):
            self.plane.apply(manifest)
        self.release(GOOD)
        self._stack.enter_context(self._shoppers())

    def release(self, version):
        notes = {_COMMIT: self._commits[version]}
        manifest = deployment(SERVICE, f"shop.example/{SERVICE}:{version}", annotations=notes)
        self.plane.apply(manifest, NAMESPACE)
        self.plane.rolled_out(SERVICE, NAMESPACE)

    def version(self):
        """What the Deployment names."""
        return _version_of(self.plane.get("Deployment", SERVICE, NAMESPACE)["spec"]["template"])

    def p95(self):
        """In seconds, as Prometheus has it now. None until it has samples."""
        return self._query(f"{_P95} >= 0")

    def seconds_measured(self):
        return self._query("max(count_over_time(http_request_duration_seconds_count[1h]))") or 0

    def kubeconfig(self, account):
        issued = self.plane.request(
            "POST", "ServiceAccount", f"{account}/token", NAMESPACE, body={}
        )
        return self.plane.write_kubeconfig({"token": issued["status"]["token"]}, NAMESPACE)

    def _query(self, promql):
        url = f"{self.prometheus}/api/v1/query"
        answer = httpx.get(url, params={"query": promql}, trust_env=False, verify=False).json()
        return next((float(series["value"][1]) for series in answer["data"]["result"]), None)

    def _stock(self, server):
        url, password = server.create_database(), secrets.token_hex(12)
        with psycopg.connect(url, autocommit=True) as database:
            database.execute((_HERE / "source/schema.sql").read_text())
            database.execute(f"""
                CREATE EXTENSION pg_stat_statements;
                ALTER TABLE purchases SET UNLOGGED, SET (parallel_workers = 0);
                INSERT INTO baskets SELECT n, 999 FROM generate_series(0, {_BUYERS}) n;
                INSERT INTO purchases
                    SELECT n, n % {_BUYERS}, 999 FROM generate_series(1, {_PURCHASES}) n;
                CREATE ROLE checkout LOGIN PASSWORD '{password}';
                CREATE ROLE sentinel LOGIN PASSWORD '{password}' IN ROLE pg_read_all_stats;
                GRANT SELECT ON ALL TABLES IN SCHEMA public TO checkout, sentinel;
            """)
            # A faster machine needs a longer table for the same trouble.
            for _ in range(3):
                if min(_scan_seconds(database), _scan_seconds(database)) >= _SCAN_SECONDS:
                    break
                database.execute("INSERT INTO purchases SELECT * FROM purchases")
            database.execute("ANALYZE; SELECT pg_stat_statements_reset()")
        self._own_dsn = make_conninfo(url, user="checkout", password=password)
        self.dsn = make_conninfo(url, user="sentinel", password=password)

    def _develop(self):
        """Each version's commit."""
        copytree(_HERE / "source", self.repository, ignore=ignore_patterns("__pycache__"))
        self._git("init")
        self._git("add", ".")
        self._git("commit", "-m", "Price baskets")
        self._git("apply", _HERE / "loyalty.patch")
        self._git("commit", "-am", "Give regular buyers a discount (#42)")
        return {GOOD: self._git("rev-parse", "HEAD~"), BAD: self._git("rev-parse", "HEAD")}

    def _git(self, *arguments):
        author = ["-c", "user.name=Sample Developer", "-c", "user.email=developer@shop.example"]
        command = [servers.program("git", "git"), "-C", self.repository, *author, *arguments]
        unconfigured = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        done = subprocess.run(command, env=unconfigured, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def _monitor(self, webhook_url):
        self.token_file.touch(0o600)
        signed_in = {"authorization": {"credentials_file": str(self.token_file)}}
        self.alertmanager = self._stack.enter_context(
            monitoring.alertmanager(
                self.folder / "alertmanager", {"url": webhook_url, "http_config": signed_in}
            )
        )
        pods = {
            "targets": [f"127.0.0.1:{port}" for port in self._ports.values()],
            "labels": {"service": SERVICE, "namespace": NAMESPACE},
        }
        receiver = {"targets": [self.alertmanager.removeprefix("http://")]}
        configuration = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "scrape_configs": [{"job_name": "pods", "static_configs": [pods]}],
            "alerting": {"alertmanagers": [{"static_configs": [receiver]}]},
        }
        rule = {
            "alert": "CheckoutSlow",
            "expr": f"{_P95} > {SLOWEST_P95_SECONDS}",
            "for": "6s",
            "labels": {"severity": "critical", "namespace": NAMESPACE},
            "annotations": {"summary": "One checkout in twenty takes over 250 ms."},
        }
        self.prometheus = self._stack.enter_context(
            monitoring.prometheus(self.folder / "prometheus", configuration, rules=[rule])
        )

    def _start_pod(self, pod):
        meta, port = pod["metadata"], self._ports[_version_of(pod)]
        source = self.folder / meta["name"]
        self._git("worktree", "add", "--detach", source, meta["annotations"][_COMMIT])
        self._pods[meta["name"]] = running = ExitStack()
        running.enter_context(
            servers.running(
                [sys.executable, source / "server.py", port],
                lambda: servers.answers(f"http://127.0.0.1:{port}/metrics"),
                env={"DATABASE_URL": self._own_dsn},
            )
        )
        self._serving = port

    def _stop_pod(self, pod):
        self._pods.pop(pod["metadata"]["name"]).close()

    @contextmanager
    def _shoppers(self):
        closing, buyers = threading.Event(), count()

        def shop(client):
            while not closing.wait(0.2):
                # A rollout ends the pod that a request was sent to.
                with suppress(httpx.TransportError):
                    buyer = next(buyers) % _BUYERS
                    client.get(f"http://127.0.0.1:{self._serving}/checkout/{buyer}")

        with httpx.Client(trust_env=False, timeout=30) as client:
            threads = [threading.Thread(target=shop, args=[client]) for _ in range(_SHOPPERS)]
            for thread in threads:
                thread.start()
            try:
                yield
            finally:
                closing.set()
                for thread in threads:
                    thread.join()


def _scan_seconds(database):
    began = time.perf_counter()
    database.execute("SELECT count(*) FROM purchases WHERE buyer_id = 1")
    return time.perf_counter() - began


def _version_of(pod):
    return pod["spec"]["containers"][0]["image"].rpartition(":")[2]


@contextmanager
def open_shop(folder, webhook_url, say):
    """Alertmanager calls `webhook_url`, with the token in the shop's `token_file`."""
    with ExitStack() as stack:
        shop = Shop(folder, stack)
        shop.open(webhook_url, say)
        yield shop
