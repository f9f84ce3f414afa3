"""`make chaos`: many Investigations on PostgreSQL, while everything under them keeps failing."""

import argparse
import json
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from sentinel_cli.local.home import AUDIT_KEY
from sentinel_contracts import subjects
from tests.chaos import checker
from tests.chaos.faults import Saboteur
from tests.chaos.site import PATIENCE, running
from tests.chaos.team import APPROVERS, Team
from tests.support import servers
from tests.support.in_process import invoke


@dataclass
class Run:
    export: str
    key: str
    ledgers: dict
    acknowledged: list
    restores: list
    counts: dict
    unproved: dict
    """What keeps a run from passing, though it breaks no promise."""

    def check(self):
        return checker.check(
            self.export, self.key, self.ledgers, self.acknowledged, APPROVERS, self.restores
        )


def run(folder, investigations, seed, *, at_once=24, only=None, **pace):
    """There are more Investigations than asked for if some fault has not had its turn by then."""
    restarts, numbers = Counter(), count()

    def note(line):
        restarts["processes started again"] += " ended; " in line

    def work():
        while (
            team.seen_through + len(team.gave_up) < investigations or not saboteur.met_all.is_set()
        ):
            team.handle(number := next(numbers))
            if number % 50 == 49:
                print(f"{time.strftime('%X')} {team.seen_through} have ended", file=sys.stderr)

    machines = not only or any(name.startswith(("full", "skew")) for name in only)
    with running(folder, note, machines=machines) as site:
        with site:
            saboteur = Saboteur(site, seed, only=only, **pace)
            team = Team(site, seed, saboteur.restores)
            with ThreadPoolExecutor(at_once + 1) as pool:
                sabotage = pool.submit(saboteur.run)
                try:
                    for worker in [pool.submit(work) for _ in range(at_once)]:
                        worker.result()
                finally:
                    saboteur.calm.set()
                sabotage.result()
            site.store.engine.dispose()
            servers.wait_until(lambda: saboteur.resume() or _all_chained(site), "audit", PATIENCE)
            environments = {one.environment for one in team.acknowledged}
            ledgers = {environment: site.ledger(environment) for environment in environments}
            outcomes = _outcomes(site)
        there = {"SENTINEL_STORE__URL": site.database}
        export = invoke("audit", "export", "--data-dir", folder, env=there).stdout
    calls = [call for ledger in ledgers.values() for call in ledger if "infra." in call["tool"]]
    writes = {"rollback calls": len(calls), "rollback effects": sum(c["effect"] for c in calls)}
    faults = {name: saboteur.done[name] for name in sorted(saboteur.faults)}
    counts = {"outages": len(ledgers), **outcomes, **team.outcomes, **writes}
    unproved = {
        "what never happened": [n for n, times in (faults | outcomes).items() if not times],
        "outages that people gave up on": team.gave_up,
        "errors of the harness": saboteur.failed,
    }
    counts |= {**faults, **saboteur.signs, **restarts}
    key = site.home.secret(AUDIT_KEY).read()
    return Run(export, key, ledgers, team.acknowledged, saboteur.restores.done, counts, unproved)


def _all_chained(site):
    waiting = f"SELECT count(*) FROM outbox WHERE subject = '{subjects.AUDIT}'"
    return not site.store.read_now(lambda c: c.exec_driver_sql(waiting).scalar())


def _outcomes(site):
    query = """
        SELECT count(*) AS "Investigations", count(merged_into) AS merges,
            count(*) FILTER (WHERE strpos(body, '"split_from":"') > 0) AS splits,
            count(*) FILTER (WHERE status = 'resolved') AS resolved,
            (SELECT count(*) FROM operations WHERE strpos(body, '"unknown_at":"') > 0)
                AS "unknown outcomes reconciled"
        FROM investigations
    """
    return site.store.read_now(lambda c: c.exec_driver_sql(query).one()._asdict())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--investigations", type=int, default=200, help="at least so many")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--peace", type=int, default=0, help="seconds after each pair of faults")
    parser.add_argument("--only", nargs="+", help="the faults whose names begin so")
    parser.add_argument(
        "--keep", type=Path, help="a new folder to leave the logs and the export in"
    )
    given, began = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)
        done = run(folder, given.investigations, given.seed, peace=given.peace, only=given.only)
    if given.keep:
        (given.keep / "export.jsonl").write_text(done.export)
        seen = [done.ledgers, done.acknowledged, done.restores]
        (given.keep / "seen.json").write_text(json.dumps(seen, default=list))
    broken = done.check() | done.unproved
    seconds = round(time.monotonic() - began)
    print(json.dumps({"seed": given.seed, "seconds": seconds, **done.counts, **broken}, indent=1))
    sys.exit(any(broken.values()))


if __name__ == "__main__":
    main()
