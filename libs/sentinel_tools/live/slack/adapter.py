"""Slack: one thread an Investigation, whose first message always shows the latest update."""

import html
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import aiohttp
import httpx
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from sentinel_contracts.tools import comms
from sentinel_runtime import slack_client

from ...backend import Failure, ToolError
from ..adapter import Check, Offer, offer
from ..answers import coverage
from ..http import Reply, credentials_of, tls_of
from ..integration import Site
from ..quoting import segment
from .settings import SlackSettings

Block = dict[str, Any]

_SECTION_LENGTH = 3000
_MAX_LENGTH = 4 * _SECTION_LENGTH
_MAX_PAGES = 10
_FAILURES = {
    error: failure
    for failure, errors in {
        Failure.DENIED: "not_authed invalid_auth token_revoked token_expired account_inactive "
        "missing_scope no_permission not_in_channel access_denied restricted_action",
        Failure.RATE_LIMITED: "ratelimited rate_limited",
        Failure.UNAVAILABLE: "channel_not_found is_archived",
        Failure.PRECONDITION_FAILED: "message_not_found",
        # Slack says of these that part of the request may have succeeded.
        Failure.BROKEN: "internal_error fatal_error service_unavailable request_timeout",
    }.items()
    for error in errors.split()
}


class Slack:
    name = "slack"

    def __init__(self, config: SlackSettings, site: Site) -> None:
        self._reader, self._writer = config, config.for_writes if site.writes else config
        self._channel = config.channel
        self._site = site

    def offers(self) -> Sequence[Offer]:
        return [
            offer(comms.READ_CHANNEL, self._read),
            offer(comms.POST_INTERNAL_UPDATE, self._update),
            offer(comms.REQUEST_APPROVAL, self._notice),
        ]

    async def check(self) -> Sequence[Check]:
        async with self._api(writes=True) as api:
            who = await api.auth_test()
        checks = [Check("token", True, f"{who['user']} in {who['team']}")]
        try:
            await self._read(comms.ChannelQuery(limit=1))
        except ToolError as error:
            advice = f"{error.reason}. Invite the app to it, and grant channels:history."
            return [*checks, Check("channel", False, advice, [comms.READ_CHANNEL])]
        return checks

    async def close(self) -> None:
        if "_session" in vars(self):
            await self._session.close()

    async def _read(self, query: comms.ChannelQuery) -> comms.ChatMessages:
        found: list[dict[str, Any]] = []
        params: dict[str, Any] = {
            "channel": query.channel or self._channel,
            "oldest": f"{query.start.timestamp():.6f}" if query.start else None,
            "limit": min(query.limit, 200),
        }
        for _ in range(_MAX_PAGES):
            async with self._api(writes=False) as api:
                page = await api.conversations_history(**params)
            found += page["messages"]
            params["cursor"] = (page["response_metadata"] or {}).get("next_cursor")
            if not params["cursor"] or len(found) >= query.limit:
                break
        more = bool(params["cursor"]) or len(found) > query.limit
        return comms.ChatMessages(
            messages=[
                comms.ChatMessage(
                    author=item.get("user") or item.get("username") or item.get("bot_id", ""),
                    text=html.unescape(item.get("text", ""))[:_MAX_LENGTH],
                    time=datetime.fromtimestamp(float(item["ts"]), UTC),
                )
                for item in reversed(found[: query.limit])
            ],
            **coverage("older messages were left out" if more else None),
        )

    async def _update(self, update: comms.InternalUpdate) -> comms.UpdateReceipt:
        blocks = _sections(update.text)
        head = [_context(f"Investigation {update.investigation_id}"), *blocks, *self._link(update)]
        # The head goes first: updating it twice is harmless, and replying twice is not.
        threaded = update.thread and await self._replace(update.thread, update.text, head)
        thread = update.thread if threaded else None
        reference = await self._post(update, update.text, blocks if thread else head, thread)
        return comms.UpdateReceipt(
            operation_id=update.operation_id, changed=True, reference=reference
        )

    async def _notice(self, notice: comms.ApprovalNotice) -> comms.NoticeReceipt:
        blocks = _sections(notice.text)
        if notice.open:
            expiry = f"{notice.expires_at:%Y-%m-%d %H:%M:%S} UTC"
            blocks.append(_context(f"{notice.request_id} expires at {expiry}"))
            # Nobody should approve what they were shown only part of.
            if self._site.buttons and len(notice.text) <= _MAX_LENGTH:
                blocks.append(_buttons(notice))
        blocks += self._link(notice)
        reference = notice.replaces
        if not (reference and await self._replace(reference, notice.text, blocks)):
            reference = await self._post(notice, notice.text, blocks, notice.thread, notice.open)
        return comms.NoticeReceipt(
            operation_id=notice.operation_id, changed=True, reference=reference
        )

    async def _post(
        self,
        message: comms.Message,
        text: str,
        blocks: list[Block],
        thread: str | None,
        broadcast: bool = False,
    ) -> str:
        if message.attempt > 1 and (posted := await self._find(message.operation_id, thread)):
            return posted
        marked = [blocks[0] | {"block_id": message.operation_id}, *blocks[1:]]
        body: dict[str, Any] = self._content(text, marked) | {
            "unfurl_links": False,
            "unfurl_media": False,
        }
        if thread:
            body |= {"thread_ts": thread, "reply_broadcast": broadcast}
        async with self._api(writes=True) as api:
            return str((await api.chat_postMessage(**body))["ts"])

    async def _replace(self, reference: str, text: str, blocks: list[Block]) -> bool:
        """False if someone has deleted the message."""
        body: dict[str, Any] = self._content(text, blocks) | {"ts": reference}
        try:
            async with self._api(writes=True) as api:
                await api.chat_update(**body)
        except ToolError as error:
            if error.failure is not Failure.PRECONDITION_FAILED:
                raise
            return False
        return True

    async def _find(self, operation_id: str, thread: str | None) -> str | None:
        """What an attempt posted before its answer was lost. Without the scope, it is repeated."""
        try:
            async with self._api(writes=False) as api:
                recent = await (
                    api.conversations_replies(channel=self._channel, ts=thread, limit=200)
                    if thread
                    else api.conversations_history(channel=self._channel, limit=200)
                )
        except ToolError as error:
            if error.failure.transient:
                raise
            return None
        for item in recent["messages"]:
            if any(block.get("block_id") == operation_id for block in item.get("blocks", [])):
                return str(item["ts"])
        return None

    def _link(self, message: comms.Message) -> list[Block]:
        if self._site.public_url is None:
            return []
        address = f"{self._site.public_url}/investigations/{segment(message.investigation_id)}"
        link = f"<{html.escape(address, quote=False)}|Open in the control room>"
        return [{"type": "context", "elements": [{"type": "mrkdwn", "text": link}]}]

    def _content(self, text: str, blocks: list[Block]) -> dict[str, Any]:
        return {
            "channel": self._channel,
            "blocks": blocks,
            # This is what a notification shows, and Slack reads mentions in it.
            "text": html.escape(text[:500], quote=False),
            "mrkdwn": False,
            "parse": "none",
        }

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return slack_client.session(60)

    @asynccontextmanager
    async def _api(self, *, writes: bool) -> AsyncIterator[AsyncWebClient]:
        """A client for one call, so that a rotated token takes effect."""
        settings = self._writer if writes else self._reader
        headers = credentials_of(settings)
        try:
            yield slack_client.web_client(
                settings.url, self._session, tls_of(settings), headers=headers
            )
        except slack_client.StatusError as error:
            wait = httpx.Headers({"Retry-After": error.retry_after})
            raise Reply("Slack", error.status, wait, error.body).error() from None
        except SlackApiError as error:
            if (said := slack_client.error_in(error)) is None:
                reason = "Slack did not answer as its API does; check its address"
                raise ToolError(Failure.BROKEN, reason) from None
            raise ToolError(
                _FAILURES.get(said, Failure.INVALID), f"Slack answered {said}"
            ) from None
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            # A read is worth another try. A write certainly had no effect.
            failure = Failure.UNAVAILABLE if writes else Failure.BROKEN
            raise ToolError(
                failure, f"cannot connect to Slack at {settings.url}: {error}"
            ) from None
        except TimeoutError:
            raise ToolError(Failure.TIMEOUT, "Slack did not answer in time") from None
        except aiohttp.ClientError as error:
            raise ToolError(Failure.BROKEN, f"Slack broke off ({type(error).__name__})") from None


def _plain(text: str) -> Block:
    return {"type": "plain_text", "text": text, "emoji": False}


def _context(text: str) -> Block:
    return {"type": "context", "elements": [_plain(text)]}


def _sections(text: str) -> list[Block]:
    kept = text[:_MAX_LENGTH].strip() or "(empty)"
    blocks = [
        {"type": "section", "text": _plain(kept[start : start + _SECTION_LENGTH])}
        for start in range(0, len(kept), _SECTION_LENGTH)
    ]
    cut = [_context("Cut short. Read the rest with `sentinel show`.")]
    return blocks + cut if len(text) > _MAX_LENGTH else blocks


def _buttons(notice: comms.ApprovalNotice) -> Block:
    return {
        "type": "actions",
        "elements": [
            {
                "type": "button",
                "action_id": action,
                "text": _plain(action.title()),
                "style": style,
                "value": f"{notice.request_id} {notice.digest}",
            }
            for action, style in (("approve", "primary"), ("reject", "danger"))
        ],
    }
