"""States that this process has just written, and that a report is about to bring back."""

from .core.state import State

_MOST = 128


class RecentStates:
    """A state is found by the fingerprint of its stored text, so none can be out of date."""

    def __init__(self) -> None:
        self._states: dict[str, State] = {}

    def keep(self, fingerprint: str, state: State) -> None:
        # What another replica went on with is never asked for.
        if len(self._states) >= _MOST:
            self._states.clear()
        self._states[fingerprint] = state

    def parse(self, fingerprint: str, body: str) -> State:
        return self._states.pop(fingerprint, None) or State.model_validate_json(body)
