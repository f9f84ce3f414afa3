"""A controller goes on from the state that it wrote only while the store holds that very text."""

from sqlalchemy import update

from sentinel_controller.core.state import State
from sentinel_controller.recent import RecentStates
from sentinel_runtime.store.tables import investigations


async def test_a_remembered_state_is_what_reading_it_would_give(rig, monkeypatch):
    parse, pairs = RecentStates.parse, []

    def compared(self, fingerprint, body):
        remembered = fingerprint in self._states
        state = parse(self, fingerprint, body)
        pairs.extend([(dict(state), dict(State.model_validate_json(body)))] * remembered)
        return state

    monkeypatch.setattr(RecentStates, "parse", compared)
    assert await rig.begin()

    assert len(pairs) == 3
    assert all(remembered == read for remembered, read in pairs)


async def test_what_another_wrote_meanwhile_is_read(rig):
    await rig.fire()
    theirs = rig.state().model_copy(update={"title": "Theirs"})
    rig.sql(update(investigations).values(body=theirs.model_dump_json()))

    await rig.investigate()

    assert rig.state().title == "Theirs"
