"""Editing, deleting, reordering or truncating audit rows is detected, offline too."""

import json
import subprocess

import pytest

from sentinel_runtime.errors import UserError
from sentinel_runtime.store import tables

pytestmark = pytest.mark.xdist_group("history")

_AT = "WHERE chain = :name AND seq"
_CUT = f"DELETE FROM audit_entries {_AT} > 5"
TAMPERING = {
    "edited": f"UPDATE audit_entries SET event = replace(event, 'maya', 'ana') {_AT} > 0",
    "edited by a space": f"UPDATE audit_entries SET event = event || ' ' {_AT} = 3",
    "given another key": f"UPDATE audit_entries SET key_id = 'mine' {_AT} = 3",
    "first deleted": f"DELETE FROM audit_entries {_AT} = 1",
    "one deleted": f"DELETE FROM audit_entries {_AT} = 3",
    "deleted and renumbered": (
        f"DELETE FROM audit_entries {_AT} = 3; UPDATE audit_entries SET seq = -seq {_AT} > 3;"
        f"UPDATE audit_entries SET seq = -seq - 1 {_AT} < 0"
    ),
    "reordered": (
        f"UPDATE audit_entries SET seq = -seq {_AT} IN (3, 4);"
        f"UPDATE audit_entries SET seq = 7 + seq {_AT} < 0"
    ),
    "truncated": _CUT,
    "truncated, with the head to match": (
        f"{_CUT}; UPDATE audit_heads SET length = 5,"
        f" mac = (SELECT mac FROM audit_entries {_AT} = 5) WHERE chain = :name"
    ),
    "truncated, and the head deleted": f"{_CUT}; DELETE FROM audit_heads WHERE chain = :name",
    "emptied": f"DELETE FROM audit_entries {_AT} > 0",
    "deleted whole": (
        f"DELETE FROM audit_entries {_AT} > 0; DELETE FROM audit_heads WHERE chain = :name"
    ),
}


def test_an_untouched_store_and_its_export_verify(copy, history):
    export = copy.export()
    entries = len(history.rows[tables.audit_entries]) + 2

    assert f"3 chains with {entries} entries verify" in copy.sentinel("audit", "verify").stdout
    copy.append("system", "later")
    assert copy.problems("--against", export) == {}
    export.write_text(export.read_text() + "\n", "utf-8-sig", newline="\r\n")
    assert copy.problems("--file", export) == {}


@pytest.mark.parametrize("how", TAMPERING)
def test_tampering_shows_in_the_store_and_in_its_export(copy, history, how):
    copy.sql(TAMPERING[how], name=history.ended)

    assert list(copy.problems()) == [history.ended]
    assert history.ended in copy.problems("--file", copy.export())


def test_a_later_event_does_not_heal_a_truncated_chain(copy):
    copy.sql("DELETE FROM audit_entries WHERE chain = 'system' AND seq = 2")
    copy.append("system", "later")

    assert "found damaged" in copy.problems()["system"]


def test_only_an_earlier_export_shows_an_older_head_or_an_erased_investigation(copy, history):
    (head,) = (json.loads(x) for x in copy.export().open() if '"head":{"chain":"system"' in x)
    copy.append("system", "third")
    export = copy.export()
    older = "length = :length, mac = :mac, signature = :signature"
    copy.sql(f"UPDATE audit_heads SET {older} WHERE chain = :chain", **head["head"])
    copy.sql("DELETE FROM audit_entries WHERE chain = 'system' AND seq = 3")
    copy.sql(
        f"{TAMPERING['deleted whole']}; DELETE FROM investigations WHERE id = :name",
        name=history.ended,
    )

    assert copy.problems() == {}
    with subprocess.Popen(["cat", export], stdout=subprocess.PIPE) as piped:
        missed = copy.problems("--against", f"/dev/fd/{piped.stdout.fileno()}")
    assert set(missed) == {"system", history.ended}


EDITS = {
    "edited": lambda lines: [line.replace("maya", "ana") for line in lines],
    "one deleted": lambda lines: lines[:2] + lines[3:],
    "one repeated": lambda lines: lines[:3] + lines[2:],
    "reordered": lambda lines: [lines[1], lines[0], *lines[2:]],
    "cut short": lambda lines: lines[:-1],
    "emptied": lambda lines: [],
    "a chain left out": lambda lines: [line for line in lines if '"chain":"system"' not in line],
    "one added at the end": lambda lines: [*lines, lines[0]],
}


def test_tampering_with_an_export_shows_with_no_store(copy):
    export = copy.export()
    lines = export.read_text().splitlines()
    for how, edit in EDITS.items():
        export.write_text("\n".join(edit(lines)))
        assert copy.problems("--file", export), how

    export.write_text("\n".join(EDITS["a chain left out"](lines)))
    with pytest.raises(UserError, match="does not verify"):
        copy.problems("--against", export)
    export.write_text("\n".join([lines[0], lines[1][:40]]))
    with pytest.raises(UserError, match=r"jsonl:2: "):
        copy.problems("--file", export)


def test_after_a_key_rotation_old_entries_need_the_old_key(copy, history):
    new = "new-key-" * 4
    copy.keys = f"{new},{history.key}"
    copy.append("system", "after")
    copy.append("begun-after", "first")

    assert copy.problems() == {}
    assert copy.problems("--file", copy.export()) == {}
    copy.keys = new
    problems = copy.problems()
    assert set(problems) == {"system", history.ended, history.waiting}
    assert "not in audit_keys" in problems["system"]
    copy.keys = history.key
    assert set(copy.problems()) == {"system", "begun-after"}
