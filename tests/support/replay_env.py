"""replay-env's routes in a process of their own. Run as a script, this is that process."""

import signal
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx

TOKEN = "replay-env-test-token"


def client(url, **options):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    return httpx.AsyncClient(base_url=url, headers=headers, trust_env=False, timeout=60, **options)


@contextmanager
def served(data_dir):
    """Yields the address. The process is ended with SIGKILL."""
    from tests.support.servers import answers, free_port, running

    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-P", __file__, port, data_dir]
    with running(command, lambda: answers(f"{url}/up"), stop=signal.SIGKILL):
        yield url


if __name__ == "__main__":
    import uvicorn

    from sentinel_replay.app import create_app

    app = create_app(TOKEN, Path(sys.argv[2]))
    app.get("/up")(lambda: True)
    uvicorn.run(app, port=int(sys.argv[1]), log_level="warning")
