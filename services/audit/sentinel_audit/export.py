"""The export: JSON lines that can be verified with the key alone.

Each chain is its entries and then its head. A signed last line covers every head, so that a
chain cannot be left out unnoticed.
"""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from sentinel_contracts.audit import AuditEntry, ChainHead, ChainVerdict
from sentinel_contracts.base import Model
from sentinel_runtime.errors import UserError, describe

from . import chain
from .chain import Keys
from .stored import Chain

_WHOLE = "(export)"


class _Seal(Model):
    format: Literal[1] = 1
    damaged: list[ChainVerdict]
    key_id: str
    signature: str


class _Line(Model):
    entry: AuditEntry | None = None
    head: ChainHead | None = None
    seal: _Seal | None = None


def lines(keys: Keys, chains: Iterable[Chain]) -> Iterator[str]:
    heads, damaged = hashlib.sha256(), []
    for one in chains:
        yield from (_Line(entry=entry).model_dump_json(exclude_none=True) for entry in one.entries)
        if one.head:
            heads.update(one.head.signature.encode())
            yield _Line(head=one.head).model_dump_json(exclude_none=True)
        if one.verdict.problem:
            damaged.append(one.verdict)
    signature = keys.sign(*_sealed(heads.hexdigest(), damaged))
    seal = _Seal(damaged=damaged, key_id=keys.signing, signature=signature)
    yield _Line(seal=seal).model_dump_json(exclude_none=True)


def verify(keys: Keys, path: Path) -> list[ChainVerdict]:
    return _verdicts(keys, _read(path))


def _verdicts(keys: Keys, read: Iterable[_Line]) -> list[ChainVerdict]:
    verdicts: dict[str, ChainVerdict] = {}
    entries: list[AuditEntry] = []
    heads, seal = hashlib.sha256(), None
    for line in read:
        seal = line.seal
        if line.entry:
            entries.append(line.entry)
        elif line.head:
            name, problem = line.head.chain, chain.verify(keys, entries, line.head)
            verdicts[name] = ChainVerdict(chain=name, length=len(entries), problem=problem)
            heads.update(line.head.signature.encode())
            entries = []
    if seal is None or entries:
        problem = "it was cut short, or a chain has lost its signed head"
    else:
        sealed = _sealed(heads.hexdigest(), seal.damaged)
        problem = keys.problem(seal.key_id, seal.signature, *sealed)
        problem = problem and f"its list of chains {problem}"
        verdicts |= {verdict.chain: verdict for verdict in seal.damaged}
    whole = [ChainVerdict(chain=_WHOLE, length=len(verdicts), problem=problem)] if problem else []
    return [*verdicts.values(), *whole]


def heads_in(keys: Keys, path: Path) -> dict[str, ChainHead]:
    """An export that has lost chains would let the store lose them too."""
    heads: dict[str, ChainHead] = {}

    def noting_heads() -> Iterator[_Line]:
        # It is read once, since it may be a pipe.
        for line in _read(path):
            if line.head:
                heads[line.head.chain] = line.head
            yield line

    for verdict in _verdicts(keys, noting_heads()):
        if verdict.chain == _WHOLE:
            raise UserError(f"{path} does not verify: {verdict.problem}.")
    return heads


def _sealed(heads: str, damaged: list[ChainVerdict]) -> tuple[object, ...]:
    return "export", heads, [[verdict.chain, verdict.problem] for verdict in damaged]


def _read(path: Path) -> Iterator[_Line]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, text in enumerate(file, 1):
                if text.strip():
                    try:
                        yield _Line.model_validate_json(text)
                    except ValidationError as error:
                        raise UserError(f"{path}:{number}: {describe(error)}") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text, as an export is.") from None
