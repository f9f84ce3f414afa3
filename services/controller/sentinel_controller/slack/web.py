"""The controller's two calls to Slack. Neither needs the bot's token.

A response address and a socket address are credentials, so no log or error repeats them.
"""

import asyncio
import html

import httpx
import structlog

from sentinel_runtime.redaction import redact

_ATTEMPTS = 3
_LONGEST_WAIT_SECONDS = 60
_SECTION_LENGTH = 3000

_log = structlog.get_logger()


class SlackError(Exception):
    def __init__(self, reason: str, retry_after: float | None = None) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class Web:
    def __init__(self, url: str) -> None:
        self._url = url
        self._client = httpx.AsyncClient(timeout=10, headers={"User-Agent": "sentinel"})

    async def socket_address(self, app_token: str) -> str:
        """Good for one connection."""
        headers = {"Authorization": f"Bearer {app_token}"}
        answer = (await self._post(f"{self._url}/apps.connections.open", headers=headers)).json()
        if not answer["ok"]:
            raise SlackError(f"Slack answered {answer['error']}; check slack_approvals.app_token")
        if not is_slacks(answer["url"], self._url, "ws"):
            raise SlackError("the socket address is not Slack's")
        return str(answer["url"])

    async def tell(self, response_url: str, text: str) -> None:
        """Only the clicker sees it. A failure is logged, since the decision stands without it."""
        shown = redact(text)[:_SECTION_LENGTH]
        plain = {"type": "plain_text", "text": shown, "emoji": False}
        message = {
            "response_type": "ephemeral",
            # Otherwise Slack puts the reply in the place of the request, for everyone.
            "replace_original": False,
            "blocks": [{"type": "section", "text": plain}],
            "text": html.escape(shown, quote=False),
            "mrkdwn": False,
        }
        if not is_slacks(response_url, self._url, "http"):
            _log.warning("no reply to a click", reason="the response address is not Slack's")
            return
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                await self._post(response_url, json=message)
                return
            except SlackError as error:
                wait = error.retry_after
                if wait is None or wait > _LONGEST_WAIT_SECONDS or attempt == _ATTEMPTS:
                    _log.warning("no reply to a click", reason=str(error))
                    return
                await asyncio.sleep(wait)

    async def close(self) -> None:
        await self._client.aclose()

    async def _post(
        self, url: str, *, json: object = None, headers: dict[str, str] | None = None
    ) -> httpx.Response:
        try:
            response = await self._client.post(url, json=json, headers=headers)
        except httpx.HTTPError as error:
            raise SlackError(f"no answer from Slack ({type(error).__name__})") from None
        if response.status_code == 429:
            wait = response.headers.get("Retry-After", "")
            raise SlackError("Slack answered 429", float(wait) if wait.isdecimal() else 1)
        if not response.is_success:
            raise SlackError(f"Slack answered {response.status_code}")
        return response


def is_slacks(address: str, base: str, protocol: str) -> bool:
    """On the base address's host or under it, as hooks.slack.com is, with its port and TLS."""
    try:
        theirs, ours = httpx.URL(address), httpx.URL(base)
    except (httpx.InvalidURL, ValueError):
        return False
    return (
        theirs.scheme == ours.scheme.replace("http", protocol)
        and theirs.port == ours.port
        and not theirs.userinfo
        and (b"." + theirs.raw_host).endswith(b"." + ours.raw_host)
    )
