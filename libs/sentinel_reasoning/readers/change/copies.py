"""Whether the pods that are unwell run with a ConfigMap or Secret as it is now, or as it was."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sentinel_contracts.tools import kubernetes as k8s

from ...estate import health
from ...estate.entities import Entity

WITH_THE_CHANGE = timedelta(seconds=5)


@dataclass(frozen=True)
class Reading:
    """A workload that reads it."""

    entity: Entity
    complaining: set[str]

    @property
    def pods(self) -> list[k8s.Pod]:
        """Those that are unready, else those that complain, else all."""
        assert self.entity.workload
        live = health.live_pods(self.entity.workload)
        unready = [pod for pod in live if not health.is_ready(pod)]
        return unready or [pod for pod in live if pod.metadata.name in self.complaining] or live


def read_in(users: list[Reading], at: datetime) -> dict[str, str]:
    """The workloads whose unwell pods were all made after the Change, and so run with it."""

    def renewed(user: Reading) -> bool:
        made = [pod.metadata.creation_timestamp for pod in user.pods]
        return bool(made) and all(time and time >= at - WITH_THE_CHANGE for time in made)

    fresh = " ".join(user.entity.component for user in users if renewed(user))
    return {"read_in": fresh} if fresh else {}


def stale_in(entity: Entity, users: list[Reading], at: datetime) -> dict[str, str]:
    """The workloads whose unwell pods took their copy of it before it changed."""
    stale = []
    for user in users if entity.kind in ("Secret", "ConfigMap") else []:
        assert user.entity.workload
        runs = [one.state.running for pod in user.pods for one in pod.status.container_statuses]
        # A mounted ConfigMap is refreshed in place, and may have been read again.
        volumes = health.template(user.entity.workload).volumes
        mounted = any(v.config_map and v.config_map.name == entity.name for v in volumes)
        older = any(run and run.started_at and run.started_at < at for run in runs)
        if older and all(runs) and not mounted:
            stale.append(user.entity.component)
    return {"stale_in": " ".join(stale)} if stale else {}
