"""Follows an Investigation as it happens."""

from dataclasses import dataclass, field

from rich.console import Console
from rich.markdown import Markdown
from rich.text import Text

from sentinel_contracts.investigation import Investigation
from sentinel_contracts.records import Record, RecordKind
from sentinel_runtime import clock

from ..client import Client, at_rest
from ..terminal import confirm, is_interactive, plain, text
from . import investigation as view

_STYLES = {
    RecordKind.ALERT: "bold red",
    RecordKind.PHASE: "bold",
    RecordKind.OBSERVATION: "",
    RecordKind.GAP: "yellow",
    RecordKind.SECURITY: "bold yellow",
    RecordKind.DECISION: "cyan",
    RecordKind.RECEIPT: "bold",
    RecordKind.VERIFICATION: "bold",
    RecordKind.REFUSAL: "yellow",
}


@dataclass
class Follower:
    client: Client
    name: str
    console: Console
    seconds: float = 120
    _seen: int = 0
    _told: set[str] = field(default_factory=set)

    def until_rest(self) -> Investigation:
        """Prints each record as it comes, then the Diagnosis if that is news."""
        with self.console.status("") as status:

            def show(found: Investigation) -> bool:
                if found.id != self.name:
                    self.console.print(text(f"{self.name} carries on as {found.id}.", "bold"))
                    self.name, self._seen = found.id, 0
                if found.record_count > self._seen:
                    for record in self.client.records(self.name, self._seen):
                        self._print(record, found)
                measuring = [v.detail for v in found.verifications]
                status.update(text(" ".join([found.next_step, *measuring[-1:]]), "dim"))
                return at_rest(found)

            found = self.client.wait(self.name, show, self.seconds)
        if found.finding and found.finding not in self._told:
            self._told.add(found.finding)
            self.console.print(view.diagnosis(found))
        return found

    def to_the_end(self, *, approve: bool) -> Investigation:
        """Puts each Approval Request to the person at the terminal, unless `approve` answers.

        With neither, it stops at the pending request.
        """
        while (found := self.until_rest()).pending:
            request = found.pending[0]
            self.console.print(view.approval(request, clock.now()))
            if not approve and not is_interactive():
                break
            agreed = approve or confirm("Approve?")
            self.client.answer(request, approve=agreed)
        return found

    def print_postmortem(self) -> None:
        """Without the timeline, which has just scrolled past."""
        document = self.client.postmortem_text(self.name).partition("\n## Timeline")[0]
        self.console.print(Markdown(plain(document), hyperlinks=False), "")

    def _print(self, record: Record, found: Investigation) -> None:
        self._seen = record.seq
        if (style := _STYLES.get(record.kind)) is not None:
            elapsed = (record.recorded_at - found.opened_at).total_seconds()
            indent = "  " if record.kind in (RecordKind.OBSERVATION, RecordKind.GAP) else ""
            by = f" ({record.actor})" if record.kind is RecordKind.DECISION else ""
            summary = text(f"{indent}{' '.join(record.summary.split())}{by}", style)
            line = Text.assemble((f"{elapsed:6.2f} s  ", "dim"), summary)
            self.console.print(line, no_wrap=bool(indent), overflow="ellipsis")
