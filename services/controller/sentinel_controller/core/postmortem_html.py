"""The Post-Mortem as one HTML file that loads nothing and prints well."""

from datetime import UTC, datetime
from html import escape
from itertools import pairwise
from statistics import median

from markdown_it import MarkdownIt

from sentinel_contracts.evidence import Series
from sentinel_contracts.postmortem import Moment, PostMortem

from . import postmortem_text, words

_WIDTH, _TOP, _BOTTOM = 680, 62, 150
_MARKS = {
    "change": ("Change", "#151922"),
    "alert": ("Alert", "#b01f1b"),
    "action": ("Action", "#11653b"),
}
_STYLE = """
body { max-width: 44rem; margin: 2rem auto; padding: 0 1rem; color: #151922; background: #fff;
  font: 1rem/1.5 Inter, system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { font-size: 1.6rem; line-height: 1.25; }
h1 + p { color: #565f70; font-size: 0.875rem; }
h2 { margin-top: 1.6em; border-bottom: 1px solid #e0e3ea; font-size: 1.1rem; }
h2, p:has(+ ul) { break-after: avoid; }
ul { padding-left: 1.2em; }
li { margin-block: 0.3em; }
pre { padding: 0.6em 0.8em; background: #f3f4f7; font-size: 0.85em; white-space: pre-wrap; }
li, figure, pre { break-inside: avoid; }
figure { margin: 1em 0; }
figcaption { font-size: 0.875rem; font-weight: 600; }
svg { width: 100%; overflow: visible; font-size: 12px; }
@page { margin: 18mm; }
@media print { body { max-width: none; margin: 0; padding: 0; font-size: 10pt; } }
"""


def html(document: PostMortem) -> str:
    """The Markdown, rendered, so that the two cannot say different things."""
    figures: dict[str, str] = {}

    def hold_place(series: Series) -> str:
        # People's text has its backticks escaped, so only this makes a code span.
        figures[f"<p><code>{len(figures)}</code></p>"] = _figure(series, document.story)
        return f"`{len(figures) - 1}`"

    source = postmortem_text.markdown(document, hold_place)
    body: str = MarkdownIt("commonmark", {"html": False}).render(source)
    for place, figure in figures.items():
        body = body.replace(place, figure)
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(document.title)}</title>\n<style>{_STYLE}</style>\n"
        f"<main>\n{body}</main>\n</html>\n"
    )


def _figure(series: Series, story: list[Moment]) -> str:
    start, end = series.times[0], series.times[-1]
    marks = [m for m in story if m.kind in _MARKS and start <= m.at.timestamp() <= end]
    low, high = min(0, *series.values), max(series.values)

    def x(time: float) -> float:
        return round(_WIDTH * (time - start) / (end - start), 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * (value - low) / (high - low or 1), 1)

    steps = [b - a for a, b in pairwise(series.times)]
    # No line crosses a time with no samples, since that would show what was not measured.
    moves = ["M", *("M" if step > 4 * median(steps) else "L" for step in steps)]
    line = "".join(
        f"{move}{x(time)} {y(value)}"
        for move, time, value in zip(moves, series.times, series.values, strict=True)
    )
    parts = [
        f'<path d="M0 {_TOP}H{_WIDTH}M0 {_BOTTOM}H{_WIDTH}" stroke="#c5cad4"/>',
        f'<path d="{line}" fill="none" stroke="#2450d8" stroke-width="2"/>',
        _label(0, _TOP - 4, words.quantity(series.metric, high)),
        *(
            _label(x(t), _BOTTOM + 16, f"{datetime.fromtimestamp(t, UTC):%H:%M}")
            for t in (start, end)
        ),
    ]
    last = {mark.kind: mark for mark in marks}
    for mark in marks:
        (name, colour), place = _MARKS[mark.kind], x(mark.at.timestamp())
        top = 14 * list(_MARKS).index(mark.kind)
        parts.append(f'<path d="M{place} {top}V{_BOTTOM}" stroke="{colour}"/>')
        if mark is last[mark.kind]:
            parts.append(_label(place, top + 11, f"\u00a0{name} {mark.at:%H:%M}\u00a0", colour))
    caption = escape(postmortem_text.caption(series))
    return (
        f'<figure><figcaption>{caption}</figcaption><svg viewBox="0 0 {_WIDTH} {_BOTTOM + 20}" '
        f'role="img" aria-label="{caption}">{"".join(parts)}</svg></figure>'
    )


def _label(x: float, y: float, text: str, colour: str = "#565f70") -> str:
    anchor = "end" if x > _WIDTH / 4 else "start"
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{escape(text)}</text>'
