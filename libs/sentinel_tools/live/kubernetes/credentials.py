"""Finds the API server and signs in to it, from a kubeconfig or a pod's own account."""

import asyncio
import json
import os
import ssl
import subprocess
import tempfile
from base64 import b64decode, b64encode
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import yaml

from sentinel_runtime import clock
from sentinel_runtime.errors import UserError
from sentinel_runtime.secret import Secret

POD_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_PLUGIN_SECONDS = 30
_PATHS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


@dataclass
class Login:
    """One context of a kubeconfig, with `cluster` and `user` as that file spells them."""

    cluster: dict[str, Any]
    user: dict[str, Any] = field(repr=False)
    namespace: str
    _issued: asyncio.Task[tuple[str, datetime]] | None = field(default=None, repr=False)

    def tls(self) -> ssl.SSLContext:
        try:
            authority = _pem(self.cluster, "certificate-authority")
            context = ssl.create_default_context(cadata=authority.decode() or None)
            if self.cluster.get("insecure-skip-tls-verify"):
                context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            if certificate := _pem(self.user, "client-certificate"):
                # The ssl module reads a key only from a file. This one is private, and brief.
                with tempfile.NamedTemporaryFile() as pair:
                    pair.write(certificate + b"\n" + _pem(self.user, "client-key"))
                    pair.flush()
                    context.load_cert_chain(pair.name)
        except (OSError, ValueError) as error:
            raise UserError(f"Cannot load the kubeconfig's certificates: {error}.") from error
        return context

    async def headers(self) -> dict[str, str]:
        user = self.user
        headers = {"Impersonate-User": user["as"]} if user.get("as") else {}
        if user.get("tokenFile"):
            headers["Authorization"] = f"Bearer {Secret(file=user['tokenFile']).read()}"
        elif user.get("token"):
            headers["Authorization"] = f"Bearer {user['token']}"
        elif user.get("exec"):
            headers["Authorization"] = f"Bearer {await self._plugin_token()}"
        elif user.get("username"):
            pair = f"{user['username']}:{user.get('password', '')}"
            headers["Authorization"] = f"Basic {b64encode(pair.encode()).decode()}"
        elif user.get("auth-provider"):
            raise UserError("The kubeconfig uses auth-provider. Use an exec plugin or a token.")
        return headers

    async def _plugin_token(self) -> str:
        """Concurrent calls share one run of the plugin, which outlives a caller's deadline."""
        task = self._issued
        if task is None or (task.done() and (task.exception() or task.result()[1] < clock.now())):
            task = asyncio.create_task(asyncio.to_thread(_run_plugin, self.user["exec"]))
            self._issued = task
        return (await asyncio.shield(task))[0]


def find_login(kubeconfig: Path | None, context: str | None) -> Login:
    host = os.environ.get("KUBERNETES_SERVICE_HOST")
    if host and kubeconfig is None and context is None:
        return _in_cluster(host)
    listed = os.environ.get("KUBECONFIG") or "~/.kube/config"
    paths = [kubeconfig] if kubeconfig else [Path(p) for p in listed.split(os.pathsep) if p]
    files = [path.expanduser() for path in paths if path.expanduser().is_file()]
    if not files:
        raise UserError(f"There is no kubeconfig at {kubeconfig or listed}. Set `kubeconfig`.")
    named: dict[tuple[str, str], dict[str, Any]] = {}
    for path in files:
        try:
            document = yaml.safe_load(path.read_bytes()) or {}
            context = context or document.get("current-context")
            for kind in ("context", "cluster", "user"):
                for entry in document.get(f"{kind}s") or []:
                    named.setdefault((kind, entry["name"]), _anchored(entry[kind] or {}, path))
        except (OSError, yaml.YAMLError, AttributeError, KeyError, TypeError):
            # YAML's own message quotes the line, which may hold a token.
            raise UserError(f"Cannot read {path} as a kubeconfig. Try it with kubectl.") from None
    chosen = named.get(("context", context or ""))
    if chosen is None:
        known = ", ".join(name for kind, name in named if kind == "context") or "none"
        raise UserError(f"Set `context` to one that the kubeconfig has: {known}.")
    cluster = named.get(("cluster", chosen.get("cluster", "")), {})
    if not cluster.get("server"):
        raise UserError(f"The kubeconfig gives no server for the context {context}.")
    user = named.get(("user", chosen.get("user", "")), {})
    return Login(cluster, user, chosen.get("namespace") or "default")


def _in_cluster(host: str) -> Login:
    port = os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    return Login(
        {"server": server, "certificate-authority": POD_ACCOUNT / "ca.crt"},
        {"tokenFile": POD_ACCOUNT / "token"},
        Secret(file=POD_ACCOUNT / "namespace").read(),
    )


def _anchored(section: dict[str, Any], kubeconfig: Path) -> dict[str, Any]:
    """A path in a kubeconfig is relative to that file."""
    return section | {key: kubeconfig.parent / section[key] for key in _PATHS if section.get(key)}


def _pem(section: dict[str, Any], key: str) -> bytes:
    if inline := section.get(f"{key}-data"):
        return b64decode(inline)
    return Path(section[key]).read_bytes() if section.get(key) else b""


def _run_plugin(plugin: dict[str, Any]) -> tuple[str, datetime]:
    """A token from a credential plugin, as managed clusters use, and when to ask again."""
    request = {
        "apiVersion": plugin.get("apiVersion"),
        "kind": "ExecCredential",
        "spec": {"interactive": False},
    }
    variables = {item["name"]: item["value"] for item in plugin.get("env") or []}
    try:
        answer = subprocess.run(
            [plugin["command"], *(plugin.get("args") or [])],
            env=os.environ | variables | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PLUGIN_SECONDS,
            check=True,
        )
        status = json.loads(answer.stdout)["status"]
        renew_at = clock.now() + timedelta(minutes=10)
        if expiry := status.get("expirationTimestamp"):
            renew_at = min(renew_at, datetime.fromisoformat(expiry) - timedelta(seconds=30))
        return status["token"], renew_at
    except (OSError, subprocess.SubprocessError, ValueError, KeyError, TypeError):
        raise UserError(
            f"The kubeconfig's plugin {plugin.get('command')} gave no token. "
            "Install it, sign in, and try it with kubectl."
        ) from None
