"""Full-text search: FTS5 on SQLite, and a GIN index on PostgreSQL.

Text is cut into words here, so that both engines find the same whatever their locale.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import ColumnElement, Connection, column, select, text

from .tables import search_texts

INDEX = "search_index"
"""The engine's own index of `search_texts`, which no table of the schema describes."""

# Scripts that put no space between words are indexed by the character.
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_ACCENT = re.compile(r"[\u0300-\u036f]")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_LONGEST_WORD, _MOST_WORDS = 64, 2000


def words(said: str) -> list[str]:
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", said.casefold()))
    return [word[:_LONGEST_WORD] for word in _WORD.findall(bare)]


def indexed(texts: Iterable[str | None]) -> str:
    """`KubePodCrashLooping` is found by its whole name, and by each word of it."""
    said = " ".join(filter(None, texts))
    return " ".join(list(dict.fromkeys(words(f"{said} {_HUMP.sub(' ', said)}")))[:_MOST_WORDS])


def holding(connection: Connection, wanted: Iterable[str], key: Any) -> ColumnElement[bool]:
    """True of the Investigations, by their `key`, that have a word beginning with each wanted."""
    if connection.dialect.name == "sqlite":
        found = text(f"SELECT rowid FROM {INDEX} WHERE {INDEX} MATCH :query")
        query = " ".join(f'"{word}"*' for word in wanted)
        test: Any = search_texts.c.number.in_(
            found.bindparams(query=query).columns(column("rowid"))
        )
    else:
        # The planner takes the vector for cheap, and would build every row's in place of using the
        # index. This lasts until the read ends.
        connection.exec_driver_sql("SET LOCAL enable_seqscan = off")
        vector = "array_to_tsvector(string_to_array(words, ' '))"
        query = " & ".join(f"'{word}':*" for word in wanted)
        test = text(f"{vector} @@ CAST(:query AS tsquery)").bindparams(query=query)
    # Found once and apart, or a query with a limit would test its rows one by one.
    apart = (
        select(search_texts.c.investigation_id)
        .where(test)
        .cte()
        .prefix_with("MATERIALIZED", dialect="postgresql")
    )
    matches: ColumnElement[bool] = key.in_(select(apart))
    return matches


def described(name: str | None, _: str, __: Mapping[str, Any]) -> bool:
    """For Alembic's `include_name`: whether the schema's tables should account for a name."""
    return not (name or "").startswith(INDEX)
