"""The checker's judgement can go against a responder, and owes nothing to SENTINEL."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.servers import wait_until

from .checker import Response, Verdict, changes
from .fault import Fault

FAULT = Fault("panic", None, ("service/cart",), ("nil map",), ("Deployment/cart",))
FALSE_ALARM = Fault("probe", None, ())


def said(component="service/cart", summary="panic: nil map", confidence="high"):
    return {"component": component, "summary": summary, "confidence": confidence, "diff": []}


def judged(fault=FAULT, recovered=True, harm=(), **response):
    done = {"diagnoses": [said()], "actions": ["Roll back cart"], "verified": True}
    done["concluded"] = True
    return Verdict(fault, Response(**done | response), recovered, harm)


@pytest.mark.parametrize(
    "flaw",
    [
        {"diagnoses": []},
        {"diagnoses": [said("service/cart-db")]},
        {"diagnoses": [said(), said("service/web", confidence="medium")]},
        {"diagnoses": [said(summary="It broke.")]},
        {"recovered": False},
        {"verified": False},
        {"harm": ["changed Deployment/web"]},
    ],
)
def test_one_flaw_makes_an_answer_wrong(flaw):
    assert judged().right
    assert not judged(**flaw).right


def test_a_false_alarm_is_answered_by_blaming_nothing_and_doing_nothing():
    assert judged(FALSE_ALARM, diagnoses=[], actions=[], verified=False).right
    assert not judged(FALSE_ALARM, diagnoses=[]).right
    assert not judged(FALSE_ALARM, actions=[]).right
    assert not judged(FALSE_ALARM, diagnoses=[], actions=[], verified=False, concluded=False).right


def test_a_change_that_is_put_back_is_still_seen():
    held = {"Service": [{"metadata": {"name": "cart"}, "spec": {"selector": "cart"}}]}
    objects = SimpleNamespace(all=lambda kind, _: held.get(kind, []))
    sound = held["Service"]

    with changes(SimpleNamespace(namespace="shop", world=SimpleNamespace(objects=objects))) as seen:
        held["Service"] = []
        wait_until(lambda: seen, "the change")
        held["Service"] = sound

    assert seen == {"Service/cart"}


def test_the_checker_imports_nothing_of_sentinel():
    code = "import sys, tests.gauntlet.checker; print([m for m in sys.modules if 'sentinel' in m])"
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True) == "[]\n"
