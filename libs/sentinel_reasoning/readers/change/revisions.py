"""A workload's latest releases, with what each changed in the pod template."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

from sentinel_contracts.changes import Difference, differences
from sentinel_contracts.signs import Trait
from sentinel_contracts.tools import kubernetes as k8s
from sentinel_contracts.tools import repo
from sentinel_runtime.workloads import NEVER, revisions

from ...estate import health
from ...estate.entities import Entity, Raw
from ...estate.gather import Surroundings
from ...scene import Scene
from ...vocabulary import terms
from .history import TAKEN_BACK
from .signing import LOOK_BACK, changed, led_from, led_to, touched

_MOST_EARLIER = 3
_UNTRIED = timedelta(minutes=1)
_NAMES_A_CONFIG_MAP = re.compile(r"configMap(?:Ref|KeyRef)?\.name$")
_BOOKKEEPING = re.compile(
    r"metadata\.(?:labels\.(?:pod-template-hash|controller-revision-hash|helm\.sh/chart|.*version)"
    r"|annotations\..*(?:restartedAt|checksum|hash|timestamp|rollme|reload).*)$|\$patch",
    re.I,
)


def read(
    scene: Scene, around: Surroundings, entity: Entity, release: repo.Deployment | None
) -> bool:
    """Whether the cluster's own revisions tell all there is of the newest release."""
    known = revisions(entity.workload) if entity.workload else []
    if len(known) < 2:
        # A first release changed nothing.
        named = release and release.revision.partition("@")[0]
        return bool(known and named == known[0].metadata.name)
    if (entity.namespace, entity.kind, entity.name) in around.estate.rolled_back:
        # What its own action does is judged by the verification that follows it.
        return True
    return _Line(scene, around, entity, known).sign(release)


@dataclass(frozen=True)
class _Line:
    scene: Scene
    around: Surroundings
    entity: Entity
    known: list[k8s.Workload]
    """Oldest first."""

    def sign(self, release: repo.Deployment | None) -> bool:
        *_, previous, newest = self.known
        base = self._still_serving() or self._last_tried()
        at = release.deployed_at if release else self._rolled_out(previous, newest)
        if at is None or at < self.scene.since - LOOK_BACK or not self._template(base).get("spec"):
            return False
        diff = self._diff(base, newest)
        facts = {"release": release.version if release else _released(diff)}
        if self._went_back(at):
            facts["restores"] = "true"
        if base is not previous:
            facts["return_to"] = base.metadata.name
        elif self._sign_earlier(facts["release"]) and not _released(diff):
            facts["follows_new_code"] = "true"
        self._sign(at, diff, diff, facts, inert=not diff and not (release and release.commit))
        return True

    def _sign_earlier(self, running: str) -> bool:
        """People restart and tweak what is failing, so the newest release need not be the cause.

        Answers whether new code came too shortly before the newest revision to show its faults.
        """
        newest, untried = self.known[-1], False
        steps = list(pairwise(self.known))[-1 - _MOST_EARLIER :]
        for old, new in reversed(steps):
            before, made = _made(old), _made(new)
            # One that was returned to has lost its place in the line.
            if made < before or made < self.scene.since - LOOK_BACK:
                break
            own, whole = self._diff(old, new), self._diff(old, newest)
            if new is not newest and own and whole and self._template(old).get("spec"):
                facts = {"release": _released(own) or running, "return_to": old.metadata.name}
                self._sign(made, own, whole, facts | {"superseded": "true"})
                untried |= bool(_released(own)) and _made(newest) - made < _UNTRIED
        return untried

    def _sign(
        self,
        at: datetime,
        own: list[Difference],
        whole: list[Difference],
        facts: dict[str, str],
        *,
        inert: bool = False,
    ) -> None:
        """`own` is what the release changed, and `whole` is what going back before it undoes."""
        entity, image = self.entity, _image(own)
        words = f"{entity.title} was {'restarted' if inert else 'given a new revision'}"
        if image and _tag(image.after) != _tag(image.before):
            words = f"{entity.title} {_tag(image.after)} was released, "
            words += f"replacing {_tag(image.before)}"
        changed(
            self.scene,
            entity.component,
            words,
            at,
            self.around.estate.sources,
            whole,
            traits=[Trait.RELEASE] + [Trait.INERT] * inert,
            terms=sorted(touched(own) - terms(entity.name)),
            points_to=led_to(self.around, entity.namespace, own),
            facts=facts | led_from(self.around, entity.namespace, own),
        )

    def _still_serving(self) -> k8s.Workload | None:
        """The revision that a stuck rollout has yet to replace, however many were tried since."""
        assert self.entity.workload
        ready = [pod for pod in health.live_pods(self.entity.workload) if health.is_ready(pod)]
        older = reversed(self.known[:-1])
        return next((one for one in older if any(health.is_of(pod, one) for pod in ready)), None)

    def _went_back(self, at: datetime) -> bool:
        """It returned to the revision that ran until a moment before."""
        *_, previous, newest = self.known
        between = any(_made(newest) < _made(one) < _made(previous) for one in self.known)
        brief = at - _made(previous) <= TAKEN_BACK
        # A Recording may hold objects from after its own present.
        happened = (self._rolled_out(previous, newest) or at) <= self.scene.now
        return _made(newest) < _made(previous) and brief and happened and not between

    def _last_tried(self) -> k8s.Workload:
        """Code that newer code replaced at once has not shown that it works."""
        *earlier, base, newer = self.known
        for older in reversed(earlier[-_MOST_EARLIER:]):
            brief = _made(older) < _made(base) <= _made(newer) < _made(base) + _UNTRIED
            code = _released(self._diff(older, base)) and _released(self._diff(base, newer))
            if not (brief and code and _released(self._diff(older, self.known[-1]))):
                break
            base, newer = older, base
        return base

    def _diff(self, old: k8s.Workload, new: k8s.Workload) -> list[Difference]:
        found = differences(self._template(old), self._template(new))
        selectors = (route.service.spec.selector for route in self.entity.routes)
        selected = {f"metadata.labels.{key}" for selector in selectors for key in selector}
        diff = [d for d in found if d.path in selected or not _BOOKKEEPING.search(d.path)]
        diff[:0] = [inner for each in diff for inner in self._between_config_maps(each)]
        return sorted(diff, key=lambda each: each.path.endswith(".image"))

    def _between_config_maps(self, switch: Difference) -> Iterator[Difference]:
        """A generator gives each version of a ConfigMap a name of its own."""
        raw, namespace = self.around.estate.raw, self.entity.namespace
        old, new = (
            raw.get((namespace, "ConfigMap", n or "")) for n in (switch.before, switch.after)
        )
        if old and new and _NAMES_A_CONFIG_MAP.search(switch.path):
            yield from differences(old.get("data"), new.get("data"), "data")

    def _template(self, revision: k8s.Workload) -> Raw:
        key = (self.entity.namespace, revision.kind or "", revision.metadata.name)
        raw = self.around.estate.raw[key]
        template: Raw = raw.get("data", raw).get("spec", {}).get("template", {})
        return template

    def _rolled_out(self, old: k8s.Workload, new: k8s.Workload) -> datetime | None:
        """A revision that is returned to keeps its old creation time, so then its pods tell."""
        before, made = old.metadata.creation_timestamp, new.metadata.creation_timestamp
        if not (before and made and made < before and self.entity.workload):
            return made
        pods = (p for p in health.live_pods(self.entity.workload) if health.is_of(p, new))
        return min((t for pod in pods if (t := pod.metadata.creation_timestamp)), default=made)


def _made(revision: k8s.Workload) -> datetime:
    return revision.metadata.creation_timestamp or NEVER


def _image(diff: list[Difference]) -> Difference | None:
    return next((d for d in diff if d.path.endswith(".image") and d.before and d.after), None)


def _released(diff: list[Difference]) -> str:
    return _tag(image.after) if (image := _image(diff)) else ""


def _tag(image: str | None) -> str:
    name, at, digest = (image or "").rpartition("/")[2].partition("@")
    return name.partition(":")[2] or (digest[:19] if at else "latest")
