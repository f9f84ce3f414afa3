"""A Slack workspace on loopback: the Web API, response addresses, signed clicks and Socket Mode.

It follows Slack's documentation, and shares no code with the product.
"""

import asyncio
import hashlib
import hmac
import itertools
import json
import threading
import time
from collections import defaultdict
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlencode

import httpx
import uvicorn
from fastapi import FastAPI, Request, WebSocket, WebSocketDisconnect
from fastapi.responses import JSONResponse, PlainTextResponse

from sentinel_cli.local.processes import free_port
from tests.support.servers import wait_until

TEAM, CHANNEL = "T0SHOP", "C0INCIDENTS"
BOT_TOKEN, APP_TOKEN, SIGNING_SECRET = "bot-token-1", "app-token-1", "signing-secret-1"


def signed(body, secret=SIGNING_SECRET, age=0):
    stamp = str(int(time.time() - age))
    mac = hmac.new(secret.encode(), f"v0:{stamp}:{body}".encode(), hashlib.sha256)
    return {
        "Content-Type": "application/x-www-form-urlencoded",
        "X-Slack-Request-Timestamp": stamp,
        "X-Slack-Signature": f"v0={mac.hexdigest()}",
    }


def form(payload):
    return urlencode({"payload": json.dumps(payload)})


def shown(message):
    return "".join(block["text"]["text"] for block in message["blocks"] if "text" in block)


def buttons(message):
    rows = [block["elements"] for block in message["blocks"] if block["type"] == "actions"]
    return {button["action_id"]: button for row in rows for button in row}


class Workspace:
    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.messages, self.links, self.acknowledged, self.tickets = {}, [], set(), set()
        self.replies = defaultdict(list)
        """By response address."""
        self.limited = defaultdict(int)
        """By method, or `respond`: how many more calls get 429."""
        self.calls = defaultdict(list)
        """Likewise: when each call came, and whether it got 429."""
        self._numbers = itertools.count(1)

    def __enter__(self):
        app = FastAPI(lifespan=self._lifespan)
        app.add_api_route("/api/{method}", self._api, methods=["GET", "POST"])
        app.add_api_route("/actions/{number}", self._respond, methods=["POST"])
        app.add_api_websocket_route("/link", self._link)
        self._server = uvicorn.Server(uvicorn.Config(app, port=self.port, log_config=None))
        self._thread = threading.Thread(target=self._server.run, daemon=True)
        self._thread.start()
        wait_until(lambda: self._server.started, "the workspace")
        self.http = httpx.Client(trust_env=False, verify=False, timeout=30)
        return self

    def __exit__(self, *_):
        self.http.close()
        self._server.should_exit = True
        self._thread.join(10)

    def click(self, message, action, user, *, team=TEAM, name="someone", age=0):
        """What Slack sends for a click on one of a message's buttons."""
        number, button = next(self._numbers), buttons(message)[action]
        action_ts = f"{int(time.time() - age)}.{number:06}"
        return {
            "type": "block_actions",
            "api_app_id": "A0SENTINEL",
            "team": {"id": TEAM, "domain": "shop"},
            "user": {"id": user, "team_id": team, "username": name, "name": name},
            "channel": {"id": CHANNEL, "name": "incidents"},
            "container": {"type": "message", "message_ts": message["ts"], "channel_id": CHANNEL},
            "message": message,
            "trigger_id": f"{number}.1",
            "response_url": f"{self.url}/actions/{number}",
            "actions": [{**button, "block_id": "b1", "action_ts": action_ts}],
        }

    def post(self, url, payload, **signing):
        body = form(payload)
        return self.http.post(url, content=body, headers=signed(body, **signing)).status_code

    def push(self, link, payload, kind="interactive"):
        """Sends an envelope, and waits for its acknowledgement."""
        name = f"envelope-{next(self._numbers)}"
        envelope = {"type": kind, "envelope_id": name, "accepts_response_payload": False}
        self.on(link.send_json({**envelope, "payload": payload}))
        wait_until(lambda: name in self.acknowledged, "the acknowledgement")

    def on(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(30)

    def reply_to(self, click):
        (reply,) = wait_until(lambda: self.replies[click["response_url"]], "a private reply")
        assert reply["response_type"] == "ephemeral" and reply["replace_original"] is False
        assert [block["text"]["type"] for block in reply["blocks"]] == ["plain_text"]
        return shown(reply)

    @asynccontextmanager
    async def _lifespan(self, _):
        self._loop = asyncio.get_running_loop()
        yield

    def _limit(self, name):
        limited = self.limited[name] > 0
        self.limited[name] -= limited
        self.calls[name].append((time.monotonic(), limited))
        if limited:
            return JSONResponse({"ok": False, "error": "ratelimited"}, 429, {"Retry-After": "1"})
        return None

    async def _api(self, method: str, request: Request):
        token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        if request.headers.get("authorization") != f"Bearer {token}":
            return {"ok": False, "error": "invalid_auth"}
        if refusal := self._limit(method):
            return refusal
        given = json.loads(await request.body() or "{}") | dict(request.query_params)
        match method:
            case "apps.connections.open":
                self.tickets.add(ticket := f"ticket-{next(self._numbers)}")
                return {"ok": True, "url": f"ws://127.0.0.1:{self.port}/link?ticket={ticket}"}
            case "chat.postMessage":
                ts = f"{int(time.time())}.{next(self._numbers):06}"
                self.messages[ts] = {"ts": ts, **given}
                return {"ok": True, "ts": ts}
            case "chat.update":
                self.messages[given["ts"]] = self.messages[given["ts"]] | given
                return {"ok": True, "ts": given["ts"]}
        found = [m for m in self.messages.values() if m.get("thread_ts") == given.get("ts")]
        return {"ok": True, "messages": found[::-1]}

    async def _respond(self, request: Request):
        if refusal := self._limit("respond"):
            return refusal
        self.replies[str(request.url)].append(await request.json())
        return PlainTextResponse("ok")

    async def _link(self, link: WebSocket, ticket: str):
        self.tickets.remove(ticket)
        await link.accept()
        await link.send_json({"type": "hello", "num_connections": len(self.links) + 1})
        self.links.append(link)
        with suppress(WebSocketDisconnect, RuntimeError):
            while True:
                self.acknowledged.add((await link.receive_json())["envelope_id"])
        self.links.remove(link)
