"""The base models and scalar types that every contract is built from."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    GetPydanticSchema,
    JsonValue,
    StringConstraints,
)


class Model(BaseModel):
    """Immutable, and blind to unknown fields so that a newer sender does not break a reader."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Strict(Model):
    """For what a person or a model writes, where an unknown field is a mistake."""

    model_config = ConfigDict(extra="forbid")


def optional(default: Any, description: str | None = None) -> Any:
    """A field that is not written at its default, so stored digests and receivers do not see it."""
    return Field(default, description=description, exclude_if=lambda value: value == default)


def _in_utc(time: datetime) -> datetime:
    try:
        return time.astimezone(UTC)
    except OverflowError:
        raise ValueError("the time is out of range") from None


Time = Annotated[AwareDatetime, AfterValidator(_in_utc)]

JsonObject = Annotated[dict[str, JsonValue], GetPydanticSchema(lambda _, of: of(dict[str, Any]))]
"""Its values are not checked one by one: parsed JSON can hold no others, and mypy checks ours."""

Component = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9-]*/[^\x00]+$", max_length=512)]
"""An entity of the Estate. `service/NAME` is a workload with its pods and Service, `KIND/NAME` any
other object, `KIND/NAMESPACE/NAME` either of them outside the alert's namespace, and
`external/HOST` a host outside the cluster."""

Environment = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$")]
"""One system that SENTINEL reads and acts on, such as `production` or one replayed world."""


Name = Annotated[
    str, StringConstraints(strip_whitespace=True, pattern=r"^[^\x00-\x1f]+$", max_length=200)
]
"""A person, a team or a token."""


def kind_of(component: str) -> str:
    return component.partition("/")[0]


def name_of(component: str) -> str:
    return component.partition("/")[2]


WORKLOAD_KINDS = ("Deployment", "StatefulSet", "DaemonSet")
"""The built-in kinds that have revisions, and are named `service/NAME`."""
_KIND = re.compile(r"[A-Za-z][A-Za-z0-9-]{0,62}")
_IN_NAMESPACE = re.compile(
    r"(?!external/|namespace/|node/)([\w-]+)/([a-z0-9][a-z0-9-]{0,62})/([^/]+)"
)


def is_kind(text: str) -> bool:
    """A custom resource's kind may hold a hyphen but never a dot."""
    return _KIND.fullmatch(text) is not None


def placed(component: str, namespace: str | None = None) -> tuple[str | None, str]:
    """The namespace that a component names, else the one given, and its `KIND/NAME`."""
    named = _IN_NAMESPACE.fullmatch(component)
    return (named[2], f"{named[1]}/{named[3]}") if named else (namespace, component)


def qualified(component: str, namespace: str | None) -> str:
    """`KIND/NAMESPACE/NAME`, where the component can have a namespace and names none."""
    full = f"{kind_of(component)}/{namespace}/{name_of(component)}"
    return full if namespace and _IN_NAMESPACE.fullmatch(full) else component


def component_of(kind: str, namespace: str | None, name: str) -> str:
    """Of a Kubernetes object."""
    return qualified(f"{'service' if kind in WORKLOAD_KINDS else kind.lower()}/{name}", namespace)


def relative(component: str, namespace: str | None) -> str:
    """As it is named from within that namespace."""
    own, local = placed(component)
    return local if own == namespace else component
