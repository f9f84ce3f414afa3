"""Scores `sentinel investigate` on the cases that the project holds: make cases."""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

from tests.support.incidents import sentinel

HERE = Path(__file__).parent
SETS = ["everyday", "public", *sorted(path.name for path in HERE.glob("batch_*"))]
LONGEST_SUMMARY = 400


@dataclass(frozen=True)
class Verdict:
    placed: bool
    explained: bool
    right: bool
    misleads: bool


def written(name, folder):
    """The folders of a set's cases. A batch is a program that writes them."""
    if name.startswith("batch_"):
        command = [sys.executable, "-m", f"tests.cases.{name}", folder / name]
        subprocess.run(command, check=True, cwd=HERE.parents[1], stdout=subprocess.DEVNULL)
    else:
        shutil.copytree(HERE / name, folder / name)
    return sorted(path.parent for path in (folder / name).glob("*/expect.json"))


def expected(case):
    return json.loads((case / "expect.json").read_text())


def judge(wanted, diagnosis, proposal):
    """`diagnosis` and `proposal` are as `investigate --json` prints them."""
    found = diagnosis if diagnosis and diagnosis["confidence"] != "insufficient" else None
    if wanted["components"]:
        placed = bool(found) and _name(found) in wanted["components"]
        words = found["summary"] if found else ""
        told = all(re.search(pattern, words, re.I) for pattern in wanted["must_mention"])
        explained = placed and told and len(words) <= LONGEST_SUMMARY
    else:
        placed = explained = found is None
    accepted = [wanted["action"], *wanted.get("also_fine", [])]
    apt = None in accepted
    if proposal:
        spellings = {proposal["tool"], f"{proposal['tool']} {_name(proposal)}"}
        apt = bool(spellings.intersection(accepted)) and _name(proposal) in wanted["components"]
    sure = bool(found) and found["confidence"] != "low"
    innocent = sure and found["cause"] == "bad_release"
    innocent &= wanted["action"] != "infra.rollback_deployment"
    misleads = (sure and not placed) or innocent or (bool(proposal) and not apt)
    return Verdict(placed, explained, explained and apt, misleads)


def _name(part):
    return part["component"].rpartition("/")[2]


def investigated(cases):
    """Each case's verdict. SENTINEL gets a numbered copy, without what is expected of it."""
    with tempfile.TemporaryDirectory() as folder:
        copies = [Path(folder, str(number)) for number in range(len(cases))]
        for case, copy in zip(cases, copies, strict=True):
            shutil.copytree(case, copy, ignore=shutil.ignore_patterns("expect.json"))
        done = sentinel("investigate", "--json", *copies)
    lines = {line["recording"]: line for line in map(json.loads, done.stdout.splitlines())}
    assert len(lines) == len(cases), done.stderr
    answers = (lines[copy.name] for copy in copies)
    return {
        case.name: judge(expected(case), answer.get("diagnosis"), answer.get("proposal"))
        for case, answer in zip(cases, answers, strict=True)
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS, help=", ".join(SETS))
    for name in parser.parse_args().sets:
        with tempfile.TemporaryDirectory() as folder:
            verdicts = investigated(written(name, Path(folder)))
        totals = Counter()
        for verdict in verdicts.values():
            totals.update(asdict(verdict))
        print(f"{name}: cases {len(verdicts)},", ", ".join(f"{k} {n:d}" for k, n in totals.items()))
        for case, verdict in verdicts.items():
            if not verdict.right or verdict.misleads:
                print(f"  {'misleads' if verdict.misleads else 'missed'}: {case}")


if __name__ == "__main__":
    main()
