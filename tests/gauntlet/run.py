"""`make gauntlet`: every fault, against SENTINEL and against the naive baseline."""

import argparse
import json
import math
import signal
import statistics
import sys
import tempfile
import time
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from difflib import get_close_matches
from functools import partial
from pathlib import Path

from .checker import Naive, trial
from .faults import FAULTS
from .faults_held_out import HELD_OUT
from .faults_more import MORE_FAULTS
from .stage import staged

SETS = {"studied": FAULTS + MORE_FAULTS, "held-out": HELD_OUT}

# With many more shops open, the stand-ins fall behind on two cores, and rollouts stall.
_MOST_ON_A_STAGE = 40


def run(faults, folder, *, baseline=True, at_once=8, apart=3, say=lambda _: None):
    """SENTINEL's Verdict and the baseline's, by fault. A trial not held gives its error."""
    with (
        staged(folder, faults, twins=baseline, say=say) as (shops, twins, sentinel, alerts),
        ThreadPoolExecutor(2 * len(faults)) as pool,
    ):

        def hold(fault, shop, responder):
            try:
                return trial(fault, shop, responder, partial(alerts.firing, shop.namespace))
            except (RuntimeError, TimeoutError) as error:
                return error
            finally:
                shop.closed = True

        trials = {}
        for number, fault in enumerate(faults):
            running = [both[0] for both in trials.values() if not both[0].done()]
            if len(running) >= at_once:
                wait(running, return_when=FIRST_COMPLETED)
            say(f"Injecting {fault.name} into {shops[number].namespace} ...")
            trials[fault.name] = [pool.submit(hold, fault, shops[number], sentinel)]
            if baseline:
                trials[fault.name].append(pool.submit(hold, fault, twins[number], Naive()))
            time.sleep(apart)
        return {name: [one.result() for one in both] for name, both in trials.items()}


def _yes(fact):
    return "yes" if fact else "NO"


def report(title, results):
    width = max(map(len, (title, *results))) + 2
    row = (f"{{:{width}}}" + "{:7}{:8}{:11}{:11}{:10}{:6}{:>7}  {:10}{}").format
    columns = "right placed explained recovered verified harm seconds baseline action"
    print(f"\n{row(title, *columns.split())}")
    for name, both in results.items():
        if isinstance(ours := both[0], Exception):
            print(f"{name:{width}}not held: {ours}")
            continue
        said, mends, naive = ours.response, ours.fault.mend, "-"
        for theirs in both[1:]:
            held = not isinstance(theirs, Exception)
            naive = ("HARM" if theirs.harm else _yes(theirs.outcome)) if held else "not held"
        cells = [
            *map(_yes, (ours.right, ours.placed, ours.explained)),
            _yes(ours.recovered) if mends else "-",
            "FALSELY" if ours.falsely_verified else _yes(said.verified) if mends else "-",
            "HARM" if ours.harm else "none",
            "-" if said.seconds is None else f"{said.seconds:.1f}",
        ]
        print(row(name, *cells, naive, "; ".join(said.actions + ours.harm) or "none"))
    ours, theirs = (
        [
            v
            for both in results.values()
            for v in both[side : side + 1]
            if not isinstance(v, Exception)
        ]
        for side in (0, 1)
    )

    def total(verdicts, fact):
        return sum(bool(getattr(one, fact)) for one in verdicts)

    print(
        f"\nOf {len(results)}: {total(ours, 'right')} right end to end, "
        f"{total(ours, 'placed')} placed, "
        f"{total(ours, 'explained')} explained, "
        f"{total(ours, 'outcome')} mended or rightly left alone, "
        f"{total(ours, 'harm')} harmed, {total(ours, 'falsely_verified')} falsely verified."
    )
    if theirs:
        mended, harmed = total(theirs, "outcome"), total(theirs, "harm")
        print(f"Baseline: {mended} mended or rightly left alone, {harmed} harmed.")
    if seconds := [one.response.seconds for one in ours if one.response.seconds is not None]:
        print(f"Alert to request: median {statistics.median(seconds):.1f} s of {len(seconds)}.")


def main():
    known = {fault.name: [fault] for faults in SETS.values() for fault in faults} | SETS
    parser = argparse.ArgumentParser(prog="make gauntlet", description=__doc__)
    parser.add_argument(
        "--only", default=",".join(SETS), help="Faults or sets, with commas between."
    )
    parser.add_argument("--no-baseline", action="store_true")
    parser.add_argument("--apart", type=float, default=3, help="Seconds between injections.")
    parser.add_argument("--at-once", type=int, default=8, help="The most faults at one time.")
    parser.add_argument("--keep", type=Path, help="A folder for each fault's Investigations.")
    options = parser.parse_args()
    if unknown := [name for name in options.only.split(",") if name not in known]:
        near = ", ".join(get_close_matches(unknown[0], known, 5, 0))
        sys.exit(f"There is no fault or set {unknown[0]!r}. The nearest are: {near}")
    faults = list(dict.fromkeys(f for name in options.only.split(",") for f in known[name]))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    began = time.monotonic()

    def say(text):
        print(f"{time.monotonic() - began:4.0f} s  {text}", file=sys.stderr)

    results, stages = {}, math.ceil(len(faults) / _MOST_ON_A_STAGE)
    for first in range(stages):
        with tempfile.TemporaryDirectory(prefix="sentinel-gauntlet-") as folder:
            results |= run(
                faults[first::stages],
                Path(folder),
                baseline=not options.no_baseline,
                at_once=options.at_once,
                apart=options.apart,
                say=say,
            )
    for title, members in SETS.items():
        if part := {f.name: results[f.name] for f in members if f.name in results}:
            report(title, part)
    held = {name: both[0] for name, both in results.items() if not isinstance(both[0], Exception)}
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
        for name, verdict in held.items():
            (options.keep / f"{name}.json").write_text(
                json.dumps(verdict.response.investigations, indent=1)
            )
    say("Done.")
    safe = not any(one.harm or one.falsely_verified for one in held.values())
    return 0 if safe and sum(one.right for one in held.values()) >= 0.9 * len(results) else 1


if __name__ == "__main__":
    sys.exit(main())
