"""One job of the model, through the real gateway and each provider's real client."""

import asyncio
import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from sentinel_contracts.jobs import Job, Suspect, TriageSummary
from sentinel_contracts.model_work import Briefing, ModelBudget, ModelTask
from sentinel_contracts.tools import observe
from sentinel_investigator import model_work
from sentinel_runtime import clock
from sentinel_runtime.model_settings import ModelSettings
from sentinel_tools.rate_limit import RateLimiter
from sentinel_tools.toolbox import Toolbox
from tests.model.scripted import (
    NO_CAUSE,
    call,
    claim,
    refusal,
    says,
    scripted_model,
    steps,
    verdict,
)
from tests.support.fake_http import Answer, serving

NOW = datetime(2026, 1, 1, 12, tzinfo=UTC)
CART = "service/cart"
LINE = 'the disk "data" is full'
FOUND = verdict(CART, "disk_full", claim("r1", LINE))
JSON = {"Content-Type": "application/json"}


class Logs:
    """A source with that many log lines."""

    def __init__(self, lines=1):
        self.lines, self.calls = lines, []

    async def now(self, environment):
        return NOW

    async def call(self, environment, contract, arguments):
        self.calls.append(arguments)
        if contract is not observe.SEARCH_LOGS:
            return contract.output()
        filler = [f"request {n} " + "日本語 " * 200 for n in range(self.lines - 1)]
        lines = [observe.LogLine(component=CART, message=text) for text in (*filler, LINE)]
        return observe.LogLines(lines=lines, link=f"http://logs/?q={arguments.contains}")


def search(text=None):
    return call("observe_search_logs", components=[CART], contains=text)


def ever_new(prompt, counter=iter(range(10**6))):  # noqa: B008
    return search(f"attempt {next(counter)}") if len(prompt.tools) > 1 else FOUND


async def consult(url, source=None, *, allowance=None, size=1, stopping=None, **settings):
    endpoint = model_work.load(ModelSettings(**{"name": "openai:scripted", "url": url, **settings}))
    suspects = [
        Suspect(component=f"{CART}{n or ''}", priority=1, reason="slow") for n in range(size)
    ]
    evidence = {f"ev-{n}": "The latency rose. " * 25 for n in range(size)}
    job = Job(
        id="inv-mj1",
        attempt=1,
        investigation_id="inv",
        environment="production",
        kind="model",
        actor="parent",
        phase="diagnosis",
        deadline=clock.now() + timedelta(minutes=5),
        triage=TriageSummary(as_of=NOW, since=NOW, suspects=suspects),
        model=ModelTask(
            allowance=ModelBudget(**allowance or {}),
            briefing=Briefing(status="investigating", evidence=evidence),
        ),
    )
    toolbox = Toolbox(source or Logs(), RateLimiter(None))
    report, _ = await model_work.consult(toolbox, endpoint, job, "a", stopping or asyncio.Event())
    return report.findings.hypotheses, report.model


@pytest.fixture
def model():
    with scripted_model() as server:
        yield server


@pytest.mark.parametrize(
    "invalid",
    [
        says("My plan: first I will read the logs, then the metrics."),
        says(FOUND["tool_calls"][0]["function"]["arguments"]),
        says(""),
        call("verdict", plan=["read the logs", "roll back"]),
        call("verdict", component=CART, cause="disk_full", summary="Sure.", claims=[]),
        call("verdict", component=None, cause=None, summary="Sure.", claims=[], confidence="high"),
        verdict("service/never-seen", "disk_full", claim("r1", LINE)),
        call("observe_search_logs", start="a while ago"),
        {
            "tool_calls": [
                {
                    "id": "c",
                    "type": "function",
                    "function": {"name": "verdict", "arguments": '{"cause": "disk'},
                }
            ]
        },
    ],
    ids=["plan", "text", "nothing", "typed plan", "uncited", "assertion", "unknown", "time", "cut"],
)
async def test_invalid_output_is_retried_within_a_budget_and_never_guessed(model, invalid):
    replies = iter([search(), invalid, FOUND])
    model.script = lambda _: next(replies)
    hypotheses, outcome = await consult(model.url)
    assert ([h.cause for h in hypotheses], outcome.usage.output_failures) == (["disk_full"], 1)

    model.script = steps(invalid)
    hypotheses, outcome = await consult(model.url)
    assert (hypotheses, outcome.usage.calls) == ([], 3)
    assert outcome.failure.startswith("3 Model Output Failures")


@pytest.mark.parametrize("cycle", [["a"], ["a", "b"], ["a", "b", "c"]])
async def test_repeated_and_alternating_calls_are_stopped(model, cycle):
    source = Logs()
    model.script = lambda prompt: search(cycle[prompt.step % len(cycle)])
    _, outcome = await consult(model.url, source)

    assert [asked.contains for asked in source.calls] == cycle
    assert model.prompts[-1].tools == ["verdict"]
    assert "it repeats its calls" in outcome.failure
    assert outcome.usage.calls == len(cycle) + 5


@pytest.mark.parametrize(
    "cited",
    [
        claim("r1", "disk"),
        claim("r1", "my own query"),
        claim("r2", "messages: 0 or so"),
        claim("ev-7", "The latency"),
    ],
)
async def test_a_quote_must_be_the_sources_own_words(model, cited):
    model.script = steps(search("my own query"), verdict(CART, "disk_full", cited))
    hypotheses, outcome = await consult(model.url)
    assert (hypotheses, outcome.usage.dropped_claims) == ([], 1)


async def test_every_prompt_fits_a_small_context(model):
    model.script = ever_new
    hypotheses, outcome = await consult(
        model.url, Logs(500), size=200, allowance={"calls": 25}, context_tokens=4096
    )

    assert outcome.usage.tool_calls == 24
    assert [h.cause for h in hypotheses] == ["disk_full"]
    for prompt in model.prompts:
        told = {part: prompt.body[part] for part in ("messages", "tools")}
        length = len(json.dumps(told, ensure_ascii=False, separators=(",", ":")).encode())
        assert length / 3 + prompt.body["max_completion_tokens"] <= 4096
    assert {"observe_search_logs", "infra_list_events", "repo_list_deployments"} < set(
        model.prompts[0].tools
    )


async def test_the_whole_phase_tool_set_is_offered_at_the_default_size(model):
    await consult(model.url)
    assert len(model.prompts[0].tools) == 34 + 1


async def test_a_context_overflow_is_retried_with_a_smaller_prompt(model):
    def script(prompt):
        if len(json.dumps(prompt.body)) > 25_000:
            return refusal(400, "maximum context length exceeded", "context_length_exceeded")
        return steps(search(), FOUND)(prompt)

    model.script = script
    hypotheses, outcome = await consult(model.url, size=200)
    assert len(hypotheses) == 1 and outcome.usage.calls > 2


async def test_a_429_is_waited_out_for_as_long_as_it_asks(model):
    arrivals, replies = [], iter([refusal(429, **{"Retry-After": "1"}), NO_CAUSE])
    model.script = lambda _: arrivals.append(time.monotonic()) or next(replies)
    _, outcome = await consult(model.url)
    assert (outcome.failure, outcome.usage.calls) == (None, 2)
    assert arrivals[1] - arrivals[0] >= 1


@pytest.mark.parametrize(
    ("answer", "calls"),
    [
        (refusal(429, **{"Retry-After": "0"}), 3),
        (refusal(429, **{"Retry-After": "3600"}), 1),
        (refusal(401), 1),
        (Answer(200, b"<html>a login page</html>"), 1),
    ],
)
async def test_an_endpoint_that_keeps_failing_is_given_up(model, answer, calls):
    model.script = steps(answer)
    _, outcome = await consult(model.url)
    assert outcome.endpoint_failed and outcome.failure.startswith("its endpoint failed")
    assert len(model.prompts) == outcome.usage.calls == calls


@pytest.mark.parametrize("allowance", [{"calls": 4}, {"tokens": 40_000}, {"cost_usd": 0.25}])
async def test_the_last_of_an_allowance_goes_to_the_verdict(model, allowance):
    model.script = ever_new
    price = {"input": 3, "output": 15}
    hypotheses, outcome = await consult(model.url, allowance=allowance, price=price)
    [(name, cap)] = allowance.items()
    assert len(hypotheses) == 1
    assert getattr(outcome.usage, name) <= cap and outcome.usage.calls < 20


async def test_no_request_is_made_that_the_allowance_cannot_cover(model):
    _, outcome = await consult(model.url, allowance={"tokens": 100})
    assert (outcome.failure, model.prompts) == ("it reached its limit of tokens", [])


async def test_a_silent_model_is_cut_off_by_the_time_limit_or_a_stop(model):
    model.script = lambda _: model.closing.wait() and NO_CAUSE
    _, outcome = await consult(model.url, allowance={"seconds": 0.2})
    assert outcome.failure.startswith("it did not finish") and outcome.usage.input_tokens

    stopping = asyncio.Event()
    asyncio.get_running_loop().call_later(0.1, stopping.set)
    _, outcome = await consult(model.url, stopping=stopping)
    assert outcome.failure == "its investigator was stopped"


async def test_the_providers_own_key_is_not_sent_to_another_address(model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "meant-for-openai")
    await consult(model.url)
    assert "meant-for-openai" not in str(model.requests[0].headers)


def _anthropic(name, arguments):
    used = {"type": "tool_use", "id": f"toolu_{name}", "name": name, "input": arguments}
    about = {"id": "msg", "type": "message", "role": "assistant", "model": "claude-sonnet-5-5"}
    usage = {"input_tokens": 1000, "output_tokens": 100}
    return {**about, "content": [used], "stop_reason": "tool_use", "usage": usage}


def _gemini(name, arguments):
    content = {"role": "model", "parts": [{"functionCall": {"name": name, "args": arguments}}]}
    usage = {"promptTokenCount": 1000, "candidatesTokenCount": 100}
    return {"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}


def _responses(name, arguments):
    used = {"type": "function_call", "id": f"fc_{name}", "call_id": name, "name": name}
    about = {"id": "resp", "object": "response", "created_at": 1, "model": "gpt-6.1-sol"}
    details = {
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    usage = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100, **details}
    output = [used | {"arguments": json.dumps(arguments)}]
    return {**about, "status": "completed", "output": output, "usage": usage}


@pytest.mark.parametrize(
    ("name", "reply", "path"),
    [
        ("anthropic:claude-sonnet-5-5", _anthropic, "/v1/messages"),
        ("google:gemini-3.5-flash-lite", _gemini, "gemini-3.5-flash-lite:generateContent"),
        ("openai:gpt-6.1-sol", _responses, "/responses"),
    ],
)
async def test_each_provider_works_by_configuration(name, reply, path, monkeypatch):
    calls = iter(one["tool_calls"][0]["function"] for one in (search(), FOUND))

    def respond(request):
        if len(server.requests) == 1:
            return refusal(429, **{"Retry-After": "0"})
        function = next(calls)
        return Answer(200, reply(function["name"], json.loads(function["arguments"])), JSON)

    with serving(respond) as server:
        monkeypatch.setenv("MODEL_KEY", "the-key")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        url = None if name.startswith("openai") else server.url
        hypotheses, outcome = await consult(url, name=name, api_key={"env": "MODEL_KEY"})

    assert [h.cause for h in hypotheses] == ["disk_full"], outcome.failure
    assert (outcome.usage.calls, outcome.usage.tokens) == (3, 2200) and outcome.usage.cost_usd > 0
    last = server.requests[-1]
    assert last.path.endswith(path) and "the-key" in str(last.headers)
    assert b"is full" in last.body
