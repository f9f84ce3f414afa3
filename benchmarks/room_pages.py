"""How quick the control room is with many stored Investigations, and what an open page costs.

Run from the repository's root, on Linux:
`.venv/bin/python -m benchmarks.room_pages [--postgres] [--stored N] [--against COMMIT]`.
With `--against`, both controllers run at once and the loads alternate, so that whatever else the
machine does slows both alike. It fails if a page is drawn later than it was.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from statistics import mean, median

from sqlalchemy import insert, select, text

from sentinel_runtime.store.tables import action_items, investigations, search_texts
from tests.room.browser import DESKTOP, chromium, sign_in
from tests.support import servers
from tests.support.incidents import begin

from .speed.earlier import source_at

PENDING, WATCHES = 50, 150
FIRST = "Overview, with an empty cache"

# Notes when the page is first drawn, counted from the start of its navigation.
DRAWN = """window.drawn = new Promise((done) => new MutationObserver(() =>
    document.querySelector("h1") && done(performance.now())
).observe(document, {childList: true, subtree: true}))"""

# A page reads again once its socket is open, and that read belongs to the load.
SETTLED = """() => new Promise((done) => {
    let timer = setTimeout(done, 300);
    new PerformanceObserver(() => { clearTimeout(timer); timer = setTimeout(done, 300) })
        .observe({type: "resource"});
})"""

# Run on either commit's source. Each has its own `fill`, as each has its own schema.
SERVE = """import json, sys
from benchmarks.room_pages import fill
from sentinel_cli.local.suite import scratch_suite
with scratch_suite(overrides=json.loads(sys.argv[1])) as suite:
    one, client = fill(suite, int(sys.argv[2])), suite.client("maya")
    assert client.investigations().total == int(sys.argv[2])
    pid = suite.children.by_name["controller"].process.pid
    print(json.dumps([suite.url, client.token, pid, one]), flush=True)
    sys.stdin.read()
"""


@dataclass
class Room:
    url: str
    token: str
    pid: int
    one: str


def fill(suite, stored):
    """Copies three real Investigations, with all their Evidence. Answers the resolved one's id."""
    resolved, pending, watch = begin(suite), begin(suite), begin(suite, "watch")
    resolved.approve()
    resolved.client.wait(resolved.id, lambda found: not found.active)
    for incident, copies in (
        (resolved, stored - PENDING - WATCHES),
        (pending, PENDING),
        (watch, WATCHES),
    ):
        incident.rest()
        for table in (investigations, search_texts, action_items):
            key = table.c.get("investigation_id", table.c.get("id"))
            with suite.store.engine.connect() as connection:
                stored = connection.execute(select(table).where(key == incident.id)).all()
            for first in range(1, copies if stored else 0, 200):
                numbers = range(first, min(first + 200, copies))
                rows = [copy(row._asdict(), incident.id, n) for n in numbers for row in stored]
                suite.store.transact_now(lambda c, t=table, rows=rows: c.execute(insert(t), rows))
    if not suite.store.is_sqlite:
        suite.store.transact_now(lambda connection: connection.execute(text("ANALYZE")))
    return resolved.id


def copy(row, name, n):
    def other(value):
        if isinstance(value, datetime):
            return value - timedelta(hours=n)
        return value.replace(name, f"{name}{n:x}") if isinstance(value, str) else value

    return {key: other(value) for key, value in row.items() if key not in ("number", "wake_at")}


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def idle(pid, seconds):
    before = cpu_seconds(pid)
    time.sleep(seconds)
    resident = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
    return f"{(cpu_seconds(pid) - before) / seconds:.1%} of a core, {resident / 2**20:.0f} MiB"


@contextmanager
def serving(postgres, stored, **there):
    """It ends when its input is closed."""
    settings = {"store": {"url": postgres.create_database()}} if postgres else {}
    command = [sys.executable, "-c", SERVE, json.dumps(settings), str(stored)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **there) as child:
        yield child


def pages(stored):
    return {
        "Overview": "/",
        FIRST: "/",
        "History": "/history",
        "History, last page": f"/history?offset={stored - 25}",
        "Search that matches nothing": "/history?q=zebra",
        "Search that matches most": "/history?q=payment",
        "Action items": "/action-items",
        "Investigation": "/investigations/{one}",
        **{
            name: f"/investigations/{{one}}/{name.lower().replace('-', '')}"
            for name in ("Timeline", "Command", "Post-Mortem", "Audit")
        },
    }


def load(page, room, path):
    """Milliseconds until it is drawn, and of the controller's CPU until nothing more is read."""
    before = cpu_seconds(room.pid)
    page.goto(room.url + path.format(one=room.one))
    drawn = page.evaluate("window.drawn")
    assert page.locator("h1").inner_text() != "Cannot show this page"
    page.locator(".connection.good").wait_for()
    page.evaluate(SETTLED)
    page.goto("about:blank")
    return drawn, (cpu_seconds(room.pid) - before) * 1000


def compare(tabs, path, loads, *, cached):
    """By room: the median time and the mean CPU. A first load warms up, and the order turns."""
    taken = [[] for _ in tabs]
    for turn in range(loads + 1):
        for (page, room), its in list(zip(tabs, taken, strict=True))[:: -1 if turn % 2 else 1]:
            if not cached:
                page.context.new_cdp_session(page).send("Network.clearBrowserCache")
            its.append(load(page, room, path))
    return [(median(t for t, _ in its[1:]), mean(c for _, c in its[1:])) for its in taken]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--stored", type=int, default=10_000)
    parser.add_argument("--against", metavar="COMMIT")
    parser.add_argument("--loads", type=int, default=9)
    parser.add_argument("--idle", type=int, default=30, metavar="SECONDS")
    parser.add_argument("--only", nargs="+", choices=pages(0), metavar="PAGE")
    given = parser.parse_args()
    with ExitStack() as stack:
        postgres = given.postgres and stack.enter_context(servers.postgres())
        sources = [{}, stack.enter_context(source_at(given.against))] if given.against else [{}]
        children = [stack.enter_context(serving(postgres, given.stored, **s)) for s in sources]
        rooms = [Room(*json.loads(child.stdout.readline())) for child in children]
        browser, tabs, slower = stack.enter_context(chromium()), [], []
        for room in rooms:
            page = browser.new_page(viewport=DESKTOP)
            page.add_init_script(DRAWN)
            sign_in(page, room.url, room.token)
            page.goto("about:blank")
            tabs.append((page, room))
        print(f"{given.stored:,} Investigations: ms until drawn, and ms of the controller's CPU")
        print(f"{'':30}{'now':>14}{given.against or '':>14}")
        for name in given.only or pages(0):
            path = pages(given.stored)[name]
            now, *then = found = compare(tabs, path, given.loads, cached=name != FIRST)
            print(f"{name:30}" + "".join(f"{t:8.0f}{cpu:6.0f}" for t, cpu in found), flush=True)
            slower += [name for earlier in then if now[0] > earlier[0]]
        if given.idle:
            page, room = tabs[0]
            page.goto(room.url, wait_until="networkidle")
            print(f"Idle, the overview open: {idle(room.pid, given.idle)}.")
        print(f"Load average {os.getloadavg()[1]:.1f}.")
    if slower:
        sys.exit(f"Slower than at {given.against}: {', '.join(slower)}")


if __name__ == "__main__":
    main()
