"""`make guards`: removes each guard from a copy of the source; its test must then fail.

Words given as arguments choose the guards whose file or text holds one of them.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.safety.rechecks import AUTHORITY, EXECUTOR, RECHECKS

ROOT = Path(__file__).resolve().parents[2]

CONTRACTS = "contracts/sentinel_contracts"
CONTROLLER = "services/controller/sentinel_controller"
AUDIT = "services/audit/sentinel_audit"
STORE = "libs/sentinel_runtime/store"
ACCESS = "libs/sentinel_tools/access.py"
# A removal that only breaks the program shows nothing of its test.
_BROKEN = re.compile(rb"(Name|Syntax)Error|positional argument")

# The rule, the file, the guard, and what stands in its place.
RULES = [
    (1, f"{CONTRACTS}/investigation.py", "sorted(found.contradicting) if found else []", "[]"),
    (
        1,
        f"{CONTRACTS}/investigation.py",
        "sorted(found.supporting) if found else []",
        "[e.id for e in self.evidence]",
    ),
    (2, f"{CONTROLLER}/core/jobs.py", " or not 1 <= report.attempt <= job.attempt", ""),
    (
        2,
        f"{CONTROLLER}/core/approvals.py",
        "not given.caller.role.includes(Role.APPROVER)",
        "False",
    ),
    (2, f"{EXECUTOR}/operations.py", "await desk.vouch()", "pass"),
    (2, f"{STORE}/witness.py", "self._witnessed or live is not None", "True"),
    (2, f"{STORE}/witness.py", "mine and not _holds(stored, mine)", "False"),
    (2, f"{CONTROLLER}/core/restore.py", "turn.state.command_epoch += 1", "pass"),
    (5, f"{CONTROLLER}/core/state.py", "self.era == self.born_in", "True"),
    (2, AUTHORITY, " if held.assigned_by != person}", "}"),
    (2, AUTHORITY, "roles.discard(CommandRole.SERVICE_OWNER)", "pass"),
    (2, f"{EXECUTOR}/operations.py", "return checks.lacks_authority(claim)", "return None"),
    (
        4,
        f"{EXECUTOR}/operations.py",
        '{"operation_id": operation.key,',
        '{"expected_revision": "v9", "operation_id": operation.key,',
    ),
    (5, f"{EXECUTOR}/outcomes.py", "error.failure.ambiguous or ", ""),
    (5, f"{EXECUTOR}/outcomes.py", "status.idempotent and refusal", "refusal"),
    (6, f"{EXECUTOR}/operations.py", ', "attempt": operation.attempt}', "}"),
    (6, f"{EXECUTOR}/operations.py", "Operation.model_validate_json(body) != seen", "False"),
    (7, f"{EXECUTOR}/operations.py", "_held_by_another(connection, operation)\n", "None\n"),
    (7, f"{STORE}/operations.py", "live=in_flight or measuring", "live=measuring"),
    (8, f"{CONTROLLER}/core/approvals.py", "asked.state is not RequestState.PENDING:", "False:"),
    (8, f"{CONTROLLER}/core/roles.py", "state.command_epoch += 1", "pass"),
    (9, f"{CONTRACTS}/alerts.py", "self.fingerprint, self.started_at", "self.fingerprint, 0"),
    (9, f"{CONTROLLER}/intake.py", " or self._known.get(name)\n", "\n"),
    (9, f"{CONTROLLER}/intake.py", "not owns_alerts(change.before, self._now)", "False"),
    (9, f"{CONTROLLER}/intake.py", "self._batch.apply(owner, Repeated())", "pass"),
    (9, f"{CONTROLLER}/controller.py", "intake.look_again(batch)", "pass"),
    (9, f"{CONTROLLER}/core/ending.py", " and now < state.ignored_until", ""),
    (9, f"{CONTROLLER}/core/alerts.py", "repeats.reopen(turn)", "pass"),
    (
        8,
        f"{CONTROLLER}/core/grouping.py",
        "source.unfinished or any(op.action.component for op in source.operations)",
        "False",
    ),
    (9, f"{CONTROLLER}/admission.py", "self._room(state.severity) <= 0", "False"),
    (10, f"{CONTROLLER}/persist.py", 'f"{job.id}:{job.attempt}"', "job.id"),
    (10, f"{STORE}/outbox.py", " if error is None]", "]"),
    (10, f"{AUDIT}/sink.py", "del by_chain[name][key]", "pass"),
    (11, f"{CONTROLLER}/core/decide.py", "_step(turn, approvals.lapse)", "pass"),
    (12, f"{CONTROLLER}/core/jobs.py", "job.state is JobState.REPORTED:", "False:"),
    (12, f"{CONTROLLER}/core/phases.py", "findings.note_gaps(turn)", "pass"),
    (12, f"{CONTROLLER}/core/turn.py", "supersedes=earlier, ", ""),
    (13, f"{AUDIT}/chain.py", "(head.length, head.mac) != (length, previous)", "False"),
    (13, f"{AUDIT}/chain.py", "problem := head_problem(keys, head)", "problem := None"),
    (
        13,
        f"{AUDIT}/chain.py",
        "keys.sign('value', value)",
        "__import__('hashlib').sha256(json.dumps(value).encode()).hexdigest()",
    ),
    (13, f"{AUDIT}/stored.py", "abs(clock.now() - since) > _OVERDUE", "False"),
    (13, f"{AUDIT}/shown.py", "if all(differences) and not coming:", "if False:"),
    (13, f"{AUDIT}/shown.py", "fingerprint(row.body) not in written[row.version]", "False"),
    (13, f"{AUDIT}/shown.py", "before not in written.get(version - 1, ())", "False"),
    (13, "libs/sentinel_runtime/audit_batches.py", "room -= size", "pass"),
    (14, f"{EXECUTOR}/recovery.py", "not holds(value) or ", ""),
    (14, f"{EXECUTOR}/recovery.py", " or since - time > recovery.max_gap_seconds", ""),
    (14, f"{EXECUTOR}/recovery.py", "lambda rate: rate > 0", "lambda rate: True"),
    (14, f"{EXECUTOR}/recovery.py", "healthy >= recovery.period_seconds", "healthy > 0"),
    (15, ACCESS, " or _scope_denial(caller, contract, arguments)", ""),
    (15, ACCESS, "caller.phase not in contract.phases", "False"),
    (15, ACCESS, "caller.actor is not Actor.EXECUTOR", "False"),
    (15, ACCESS, "caller.approved_tool != contract.name", "False"),
    (15, f"{CONTROLLER}/core/findings.py", " and recorded.issuperset(e.citations)", ""),
]
GUARDS = [*((f"test_rule_{rule:02}", *guard) for rule, *guard in RULES), *RECHECKS]


def files_with(test):
    folders = (ROOT / "tests" / name for name in ("safety", "command"))
    every = (path for folder in folders for path in sorted(folder.glob("test_*.py")))
    return [str(path.relative_to(ROOT)) for path in every if f"def {test}" in path.read_text()]


def run_tests(copy, tests, *, mutated):
    packages = [copy / "cli", copy / "contracts", copy / "libs", *(copy / "services").iterdir()]
    # Bytecode of a changed file could pass for that of the next, made within the same second.
    variables = {"PYTHONDONTWRITEBYTECODE": "1" if mutated else ""}
    variables["PYTHONPATH"] = os.pathsep.join(map(str, packages))
    files = sorted({file for test in tests for file in files_with(test)})
    selection = ["-k", f"({' or '.join(tests)}) and not postgresql"]
    unneeded = ["-p", "no:schemathesis", "-p", "no:hypothesispytest"]
    command = [sys.executable, "-m", "pytest", "-xq", "--tb=line", *unneeded, *files, *selection]
    return subprocess.run(command, cwd=copy, env=os.environ | variables, capture_output=True)


def main():
    words, survivors = sys.argv[1:] or [""], 0
    chosen = [guard for guard in GUARDS if any(word in guard[1] + guard[2] for word in words)]
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "copy"
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*"))
        if run_tests(copy, {test for test, *_ in chosen}, mutated=False).returncode:
            sys.exit("The tests fail with every guard in place.")
        for test, name, guard, instead in chosen:
            source = (copy / name).read_text()
            (copy / name).write_text(source.replace(guard, instead))
            done = run_tests(copy, [test], mutated=True)
            caught = done.returncode == 1 and not _BROKEN.search(done.stdout)
            (copy / name).write_text(source)
            survivors += not caught
            verdict = "caught" if caught else "NOT CAUGHT"
            print(f"{verdict}: {Path(name).name}: {' '.join(guard.split())}", flush=True)
    print(f"{len(chosen) - survivors} of {len(chosen)} removals were caught.")
    sys.exit(bool(survivors))


if __name__ == "__main__":
    main()
