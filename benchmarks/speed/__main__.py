import argparse
import json
import sys
from dataclasses import asdict, replace
from statistics import median

from sentinel_cli.terminal import progress, say, table
from tests.support import servers

from . import earlier, footprint, latency, outages, storm, throughput, whole_cluster

MEASURES = {
    measure.__name__: measure
    for measure in (
        latency.golden_path,
        storm.storm,
        outages.one_outage,
        outages.critical_in_outage,
        outages.flaps,
        outages.stored_size,
        throughput.at_once,
        storm.tenfold,
        latency.history,
        throughput.more_investigators,
        storm.leader_killed,
        whole_cluster.diagnose,
        whole_cluster.watched_cluster,
        footprint.footprint,
    )
}


def main():
    parser = argparse.ArgumentParser(description="The table goes to stderr, and JSON to stdout.")
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(MEASURES)}; default: all")
    parser.add_argument("--against", metavar="COMMIT", help="take the named measures there too")
    parser.add_argument(
        "--rounds", type=int, choices=range(1, 10), default=1, help="take turns, and give medians"
    )
    arguments = parser.parse_args()
    chosen = arguments.names or list(MEASURES)
    if unknown := set(chosen) - MEASURES.keys():
        parser.error(f"no measure {', '.join(unknown)}")
    commit, ours, theirs = arguments.against, [], []
    for _ in range(arguments.rounds):
        ours.append(list(measured(chosen)))
        if commit:
            theirs.append(earlier.figures_at(commit, arguments.names))
    figures = [
        replace(same[0], value=median(one.value for one in same))
        for same in zip(*ours, strict=True)
    ]
    if commit:
        before = {measure: median(taken[measure] for taken in theirs) for measure in theirs[0]}
        figures += list(earlier.compared(figures, commit, before))
    progress.print(table(["Measure", "Figure", "Target", "Met"], map(row, figures)))
    print(json.dumps([{**asdict(figure), "met": figure.met} for figure in figures], indent=1))
    sys.exit(any(figure.met is False for figure in figures))


def measured(names):
    with servers.postgres(native=True, durable=True) as postgres:
        for name in names:
            say(f"Measuring {name} ...")
            for figure in MEASURES[name](postgres):
                say(f"  {figure.measure}: {figure.value:,.2f} {figure.unit}")
                yield figure


def row(figure):
    bounds = (("≤", figure.at_most), ("≥", figure.at_least))
    target = "".join(f"{sign} {bound:g}" for sign, bound in bounds if bound is not None)
    met = {True: "yes", False: "NO", None: ""}[figure.met]
    return figure.measure, f"{figure.value:,.2f} {figure.unit}", target, met


if __name__ == "__main__":
    main()
