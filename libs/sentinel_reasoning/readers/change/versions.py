"""Releases that only the metrics show: a version whose series begin while another's run."""

from collections import defaultdict
from datetime import UTC, datetime

from sentinel_contracts.base import name_of
from sentinel_contracts.signs import Trait

from ...scene import Scene
from ...windows import metrics_read
from .signing import changed

_WELL_AFTER_SECONDS = 300


async def read(scene: Scene) -> None:
    source = await scene.view(metrics_read)
    known = {sign.component for sign in scene.signs if Trait.RELEASE in sign.traits}
    first: dict[str, dict[str, float]] = defaultdict(dict)
    last: dict[str, dict[str, float]] = defaultdict(dict)
    for series in source.output.series if source.output else []:
        if (version := series.version) and series.times:
            began, ended = first[series.component], last[series.component]
            began[version] = min(series.times[0], began.get(version, series.times[0]))
            ended[version] = max(series.times[-1], ended.get(version, 0))
    for component, began in sorted(first.items()):
        if len(began) < 2 or scene.resolve(component) in known:
            continue
        old, new = sorted(began, key=lambda version: (began[version], version))[-2:]
        # One that ended before the old did has been rolled back already.
        running = last[component][new] >= last[component][old]
        if running and began[new] - began[old] >= _WELL_AFTER_SECONDS:
            changed(
                scene,
                component,
                f"{name_of(component)} {new} was released, replacing {old}",
                datetime.fromtimestamp(began[new], UTC),
                [source],
                traits=[Trait.RELEASE],
                facts={"release": new},
            )
