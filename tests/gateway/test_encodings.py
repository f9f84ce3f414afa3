"""The quick encodings say exactly what the plain ones do."""

import asyncio
import json
from array import array

import pytest
import rfc8785
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from sentinel_contracts.digest import canonical
from sentinel_contracts.evidence import Phase, Series
from sentinel_contracts.samples import packed, unpacked
from sentinel_contracts.tools.observe import SeriesList
from sentinel_tools.bundles import Bundler, messages_in

seeded = settings(derandomize=True, max_examples=100, deadline=None)
NUMBERS = st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=5)


def answer(*runs):
    about = {"component": "service/web", "metric": "line\nbreak"}
    return SeriesList(series=[Series(**about, times=t, values=v) for t, v in runs])


@seeded
@given(st.lists(st.tuples(NUMBERS, NUMBERS), max_size=3))
def test_series_come_back_whole_from_either_form(runs):
    output = answer(*runs)
    assert answer(*((array("d", t), array("d", v)) for t, v in runs)) == output

    assert unpacked(SeriesList, packed(output)) == output
    assert SeriesList.model_validate_json(output.model_dump_json()) == output
    spelled = json.loads(output.model_dump_json())["series"]
    assert [(series["times"], series["values"]) for series in spelled] == runs


def test_the_packed_form_tells_apart_answers_that_differ_in_one_number():
    assert packed(answer(([1], [2]))) != packed(answer(([1], [3])))


@pytest.mark.parametrize(
    "values", [[float("nan")], array("d", [float("inf")]), ["many"], "1", None]
)
def test_what_is_not_a_run_of_numbers_is_refused(values):
    with pytest.raises(ValidationError):
        answer(([1], values))


@seeded
@given(
    st.recursive(
        st.one_of(st.text(), st.none(), st.datetimes(), st.sampled_from(Phase), NUMBERS),
        lambda parts: st.lists(parts) | st.tuples(parts) | st.dictionaries(st.text(), parts),
        max_leaves=6,
    )
)
def test_the_canonical_form_is_that_of_rfc_8785(value):
    assert canonical(value) == rfc8785.dumps(to_jsonable_python(value))


def test_every_control_character_is_spelled_as_rfc_8785_does():
    text = "".join(map(chr, range(0xA1))) + "\u2028\U0001f600"
    assert canonical([text]) == rfc8785.dumps([text])


async def test_small_messages_share_a_frame_and_a_large_one_goes_alone():
    frames = asyncio.Queue()
    bundler, large = Bundler(frames.put), b"x" * 2**20
    for message in (b"a", b"", large, b"b c"):
        bundler.put(message)

    got = [list(messages_in(await frames.get())) for _ in range(3)]

    assert got == [[b"a", b""], [large], [b"b c"]]
