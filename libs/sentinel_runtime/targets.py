"""Where an environment reaches in its cluster, and what Remediations may change there."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from sentinel_contracts.base import (
    WORKLOAD_KINDS,
    Strict,
    is_kind,
    kind_of,
    name_of,
    placed,
    qualified,
)

NamespacePattern = Annotated[str, StringConstraints(pattern=r"^[a-z0-9*?\[\]!-]{1,63}$")]

_WORKLOAD_KINDS = frozenset(kind.lower() for kind in WORKLOAD_KINDS)


class Kubernetes(Strict):
    """With no `kubeconfig`: the pod's own account, else $KUBECONFIG, else ~/.kube/config."""

    namespace: str | None = Field(
        None,
        pattern=r"^[a-z0-9][a-z0-9-]{0,62}$",
        description="For alerts that name none. Null uses the credential's own.",
    )
    namespaces: list[NamespacePattern] = Field(
        [], description="The environment's others: names, `shop-*`, or `*` for the whole cluster."
    )
    kubeconfig: Path | None = None
    context: str | None = None
    write_kubeconfig: Path | None = Field(None, description="For writes. Null uses `kubeconfig`.")
    write_context: str | None = None

    @property
    def home(self) -> str | None:
        """The namespace of an alert that names none, where the configuration settles that."""
        only = self.namespaces[0] if len(self.namespaces) == 1 else ""
        return self.namespace or (only if only.replace("-", "").isalnum() else None)

    def covers(self, namespace: str, own: str | None = None) -> bool:
        """`own` is the credential's namespace. Whoever cannot know it rules none out by it."""
        named = [*self.namespaces, *filter(None, [self.namespace])] or [own or "*"]
        return any(fnmatchcase(namespace, pattern) for pattern in named)


class Targets(Strict):
    writes: list[str] = Field(
        [],
        description="What Remediations may change: `shop-*`, `node/*` or `configmap/shop/*`.",
    )
    kubernetes: Kubernetes | None = None

    @model_validator(mode="after")
    def _writes_name_their_kinds(self) -> Self:
        for pattern in self.writes:
            if "/" in pattern and (not is_kind(kind_of(pattern)) or pattern.count("/") > 2):
                raise ValueError(
                    f"writes has {pattern}; give NAME, KIND/NAME or KIND/NAMESPACE/NAME, "
                    "with the kind spelt out"
                )
        return self

    def covers(self, namespace: str) -> bool:
        """Whether the namespace is this environment's, as far as the configuration tells."""
        return self.kubernetes is None or self.kubernetes.covers(namespace)

    def write_denial(
        self, component: str, namespace: str | None = None, own: str | None = None
    ) -> str | None:
        """`namespace` is where the component is, unless it names its own.

        Only a pattern that spells a namespace out reaches one outside the environment.
        """
        cluster = self.kubernetes
        namespace, local = placed(component, namespace or (cluster.home if cluster else None))
        allowing = [pattern for pattern in self.writes if _allows(pattern, local, namespace)]
        if namespace and not any(f"/{namespace}/" in pattern for pattern in allowing):
            covered = cluster.covers(namespace, own) if cluster else self.covers(namespace)
            if not covered:
                return (
                    f"the namespace {namespace} is not part of this environment, "
                    f"and `writes` does not name {qualified(local, namespace)}"
                )
        advice = "add it to `writes`, and restart SENTINEL"
        return None if allowing else f"writes are off for {component}; {advice}"


def _allows(pattern: str, component: str, namespace: str | None) -> bool:
    """A pattern with no kind names services only, so `*` does not reach the nodes."""
    kind, *middle, name = pattern.split("/") if "/" in pattern else ("service", pattern)
    kind = "service" if kind.lower() in _WORKLOAD_KINDS else kind.lower()
    there = all(part == "*" or fnmatchcase(namespace or "", part) for part in middle)
    return kind == kind_of(component) and there and fnmatchcase(name_of(component), name)
