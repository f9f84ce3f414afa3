"""An OpenAI-compatible server on loopback, whose replies a test writes."""

import json
import re
from contextlib import contextmanager
from dataclasses import dataclass

from tests.support.fake_http import Answer, serving


@dataclass
class Prompt:
    """One request, as the model sees it."""

    body: dict

    @property
    def text(self):
        return "\n".join(message.get("content") or "" for message in self.body["messages"])

    @property
    def opening(self):
        return self.body["messages"][1]["content"]

    @property
    def tools(self):
        return [tool["function"]["name"] for tool in self.body["tools"]]

    @property
    def results(self):
        return [m["content"] for m in self.body["messages"] if m["role"] == "tool"]

    @property
    def step(self):
        return sum(message["role"] == "assistant" for message in self.body["messages"])

    @property
    def component(self):
        """That of a Service Investigator, and None for the parent."""
        found = re.search(r"Your component:\n- (\S+)", self.opening)
        return found and found[1]

    def seen(self, pattern):
        """The first match in the latest result."""
        return re.search(pattern, self.results[-1])[0]


def call(tool, /, **arguments):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return {"tool_calls": [{"id": f"call-{tool}", "type": "function", "function": function}]}


def says(text):
    return {"content": text}


def claim(source, quote, text="It shows the fault."):
    return {"claim": text, "source": source, "quote": quote}


def verdict(component, cause, *claims, summary="This broke."):
    return call("verdict", component=component, cause=cause, summary=summary, claims=claims)


def refusal(status, message="no", code=None, **headers):
    error = {"error": {"message": message, "type": "error", "code": code}}
    return Answer(status, error, {"Content-Type": "application/json", **headers})


NO_CAUSE = verdict(None, None, summary="Nothing shows a cause.")


def steps(*replies):
    """One reply a step; the last repeats. A reply may be a function of the prompt."""

    def script(prompt):
        reply = replies[min(prompt.step, len(replies) - 1)]
        return reply(prompt) if callable(reply) else reply

    return script


def as_parent(*replies):
    """Service Investigators find nothing."""
    return lambda prompt: NO_CAUSE if prompt.component else steps(*replies)(prompt)


@contextmanager
def scripted_model():
    """Set its `script`, a function from a prompt to a reply. It keeps the `prompts`."""

    def respond(request):
        prompt = Prompt(json.loads(request.body))
        server.prompts.append(prompt)
        reply = server.script(prompt)
        if isinstance(reply, Answer):
            return reply
        finish = "tool_calls" if "tool_calls" in reply else "stop"
        choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", **reply}}
        usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}
        about = {"id": "chat", "object": "chat.completion", "created": 1, "model": "scripted"}
        body = {**about, "choices": [choice], "usage": usage}
        return Answer(body=body, headers={"Content-Type": "application/json"})

    with serving(respond) as server:
        server.prompts, server.script = [], steps(NO_CAUSE)
        yield server
