"""The contract that each subject carries, and the typed publishers that follow from it."""

from typing import Any

from faststream.nats import JStream, NatsBroker
from pydantic import BaseModel

from sentinel_contracts import subjects
from sentinel_contracts.audit import AuditBatch, ChainQuery, QuarantinedMessage
from sentinel_contracts.jobs import Job, Report, SloReading
from sentinel_contracts.reads import ReadRequest
from sentinel_contracts.remediation import Order, Progress

CONTRACTS: dict[str, type[BaseModel]] = {
    subjects.JOBS: Job,
    subjects.URGENT_JOBS: Job,
    subjects.MODEL_JOBS: Job,
    subjects.REPORTS: Report,
    subjects.SLOS: SloReading,
    subjects.ORDERS: Order,
    subjects.PROGRESS: Progress,
    subjects.AUDIT: AuditBatch,
    subjects.QUARANTINE: QuarantinedMessage,
    subjects.AUDIT_CHECK: ChainQuery,
    subjects.READS: ReadRequest,
}
PUBLISH_SECONDS = 3

_ANSWERED = (subjects.AUDIT_CHECK, subjects.READS)


def publishers(broker: NatsBroker) -> dict[str, Any]:
    """By subject. None declares its stream: the consumer does."""

    def stream(subject: str) -> JStream | None:
        return None if subject in _ANSWERED else JStream(subjects.stream_of(subject), declare=False)

    return {
        subject: broker.publisher(
            subject,
            stream=stream(subject),
            timeout=PUBLISH_SECONDS,
            schema=contract,
            title=subject.removeprefix("sentinel."),
        )
        for subject, contract in CONTRACTS.items()
    }
