"""`make model-smoke`: the golden path beside a real, and very small, model on a local server."""

import subprocess
import sys
from pathlib import Path

import platformdirs
import pytest

from sentinel_cli.local.model import patience, settled
from sentinel_cli.local.suite import scratch_suite
from sentinel_cli.programs import fetched_once
from tests.support.incidents import begin
from tests.support.servers import answers, free_port, program, running

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT = 4096


def convert(folder):
    uv, script = Path(sys.executable).with_name("uv"), Path(__file__).with_name("to_gguf.py")
    subprocess.run([uv, "run", "--quiet", script, MODEL, folder / "model.gguf"], check=True)


@pytest.fixture
def url():
    folder = fetched_once(platformdirs.user_cache_path("sentinel-tests") / MODEL, convert)
    port = free_port()
    command = [program("llama-server", "llama.cpp[build=cpu*]"), "--model", folder / "model.gguf"]
    command += ["--host", "127.0.0.1", "--port", port, "--ctx-size", CONTEXT]
    command += ["--parallel", 1, "--threads", 1, "--seed", 1, "--jinja"]
    # It rambles, and a build for any CPU is slow at half precision.
    command += ["--n-predict", 120, "-ctk", "f32", "-ctv", "f32", "--flash-attn", "off"]
    with running(command, lambda: answers(f"http://127.0.0.1:{port}/health")):
        yield f"http://127.0.0.1:{port}/v1"


@pytest.mark.timeout(3600)
def test_the_golden_path_ends_correctly_however_badly_the_model_does(url):
    model = {"name": f"openai:{MODEL}", "url": url, "mode": "always", "context_tokens": CONTEXT}
    settings = {
        "model": model | {"budget": {"seconds": 1600}},
        "policy": {"approval_seconds": 3600},
    }
    with scratch_suite(overrides=settings) as suite:
        incident = begin(suite)
        request = incident.request()
        # The approval comes last, so that the model has had every chance to spoil it.
        found = incident.client.wait(incident.id, settled, patience(incident.rest()))
        assert [pending.id for pending in found.pending] == [request.id]
        incident.approve()
        found = incident.client.wait(incident.id, lambda now: not now.active)
        writes = incident.writes()

    print(f"\n{found.model.summary}\n{found.model.usage!r}")
    for job in found.model.jobs:
        print(f"  {job.component or job.role}: {job.verdict or job.failure}")
    assert found.model.usage.output_tokens, "the model never answered, so this shows nothing"
    assert (found.status, found.diagnosis.cause) == ("resolved", "missing_index")
    assert found.diagnosis.confidence == "high"
    assert [write["arguments"]["to_version"] for write in writes] == ["v2.3.1"]
