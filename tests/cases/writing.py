"""What every batch writes the same way.

Each batch builds its clusters in its own way, so that the cases do not all share one idea of what a
cluster looks like.
"""

import argparse
import csv
import json
from pathlib import Path

COLUMNS = ("time", "component", "metric", "value", "pod", "version")


def each_case(*modules):
    """The function that builds each case, with its folder in the one that the command names."""
    parser = argparse.ArgumentParser(description="Writes each case to FOLDER/CASE-NAME.")
    parser.add_argument("folder", metavar="FOLDER", type=Path)
    folder = parser.parse_args().folder
    builds = (build for module in modules for build in module.CASES)
    return [(build, folder / build.__name__.replace("_", "-")) for build in builds]


def expectation(components, must_mention, action, also_fine):
    """With no components, the case is a false alarm."""
    return {
        "components": list(components),
        "must_mention": list(must_mention),
        "action": action,
        "also_fine": list(also_fine),
    }


def firing(labels, summary, since, **more):
    """One alert of Alertmanager's webhook."""
    return {
        "status": "firing",
        "labels": labels,
        "annotations": {"summary": summary},
        "startsAt": since,
        "endsAt": "0001-01-01T00:00:00Z",
        **more,
    }


def write_documents(folder, now, namespace, alert, expected, objects, calls, indent=1, end="\n"):
    """Objects or calls that are None get no file."""
    folder.mkdir(parents=True, exist_ok=True)
    documents = {
        "recording": {"format": 1, "now": now, "namespace": namespace},
        "alert": alert,
        "expect": expected,
    }
    if objects is not None:
        documents["kubernetes"] = {"apiVersion": "v1", "kind": "List", "items": objects}
    if calls is not None:
        documents["topology"] = {"calls": calls}
    for name, document in documents.items():
        (folder / f"{name}.json").write_text(json.dumps(document, indent=indent) + end)


def write_metrics(folder, rows, columns=COLUMNS, end="\n"):
    """What a row has beyond the columns is left out."""
    with (folder / "metrics.csv").open("w", newline="") as file:
        table = csv.writer(file, lineterminator=end)
        table.writerows(row[: len(columns)] for row in [columns, *rows])


def write_logs(folder, lines):
    in_order = sorted(lines, key=lambda line: line["time"])
    (folder / "logs.jsonl").write_text("".join(json.dumps(line) + "\n" for line in in_order))
