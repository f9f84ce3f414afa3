"""Claims that no volume satisfies, and volumes that a container cannot use."""

import re
from difflib import SequenceMatcher

from sentinel_contracts.causes import Cause
from sentinel_contracts.evidence import Basis, EvidenceKind
from sentinel_contracts.tools import kubernetes as k8s

from ...estate import health
from ...estate.entities import Estate
from ...estate.matching import amount, listed, pairs, selector_text, selects, words
from ...vocabulary import FILE_DENIED
from ..complaint.saying import gist
from .case import Case

_STATIC = "kubernetes.io/no-provisioner"
_IN_USE = re.compile(r"Multi-Attach error|ReadWriteOncePod")
_DENIED = re.compile(
    r"permission denied|read-only file system|\bEACCES\b|\bEROFS\b|AccessDeniedException"
    r"|(?:chown|chmod|mkdir)\b.{0,200}not permitted|not writ[e]?able|wrong ownership",
    re.I,
)
_NOT_A_FILE = re.compile(r"\b(?:bind|listen|socket|publickey|exec|rpc error|for table)\b", re.I)

# What the volume controller and provisioners say of a claim.
_REFUSALS = (
    (Cause.VOLUME_ALREADY_BOUND, r"already bound", "its volume belongs to another claim"),
    (
        Cause.VOLUME_STORAGE_CLASS_MISMATCH,
        r"storageclass\S* \S+ not found|storageClassName does not match",
        "no volume or provisioner has its storage class",
    ),
    (
        Cause.VOLUME_ACCESS_MODE_MISMATCH,
        r"access ?mode|volume ?capabilit|MULTI_NODE|multi writer",
        "its storage does not offer the access mode that it asks for",
    ),
    (
        Cause.VOLUME_CAPACITY_MISMATCH,
        r"too small|(?:not enough|insufficient) (?:free )?(?:space|capacity|storage)|OutOfRange",
        "its storage has less room than it asks for",
    ),
    (
        Cause.VOLUME_SELECTOR_MISMATCH,
        r"Selector is not supported",
        "no volume matches its selector, and the provisioner makes none that would",
    ),
)
_REFUSED_IN = ("FailedMount", "Failed", "FailedPostStartHook", "Unhealthy")
_GENERIC = {"pv", "pvc", "claim", "volume", "data"}
_CORRECTIONS = {
    Cause.VOLUME_ALREADY_BOUND: "Give the claim {} a volume of its own, or release this one.",
    Cause.VOLUME_STORAGE_CLASS_MISMATCH: "Recreate the claim {} with a class that has a volume.",
    Cause.VOLUME_ACCESS_MODE_MISMATCH: "Recreate the claim {} with an access mode on offer.",
    Cause.VOLUME_CAPACITY_MISMATCH: "Provide a larger volume, or recreate the claim {} smaller.",
    Cause.VOLUME_SELECTOR_MISMATCH: "Label the volume to match, or correct the selector of {}.",
}


def unbound_claim(case: Case) -> None:
    pending = [pod for pod in case.failing if health.is_unplaced(pod)]
    mounted = {_claim_name(volume) for pod in pending for volume in pod.spec.volumes} - {None}
    if not mounted:
        return
    for claim in case.place.of("PersistentVolumeClaim"):
        name = claim.metadata.name
        if name not in mounted or claim.status.phase == "Bound":
            continue
        refusals = case.warnings([claim])
        if mismatch := _why_unbound(claim, case.place.estate) or _refused(refusals):
            cause, detail = mismatch
            warnings = refusals or case.warnings(pending)
            stuck = f"The claim {name} is unbound: {detail}."
            case.conclude(
                cause,
                f"{case.name} cannot start, because its claim {name} is unbound: {detail}.",
                [
                    case.note(EvidenceKind.SPEC, stuck),
                    case.quote(next(iter(warnings), None), "Its pod waits for the claim to bind."),
                    case.state(),
                ],
                _CORRECTIONS[cause].format(name),
                strength=0.93,
                fields=["volumes"],
            )


def volume_held_by_another_pod(case: Case) -> None:
    waiting = [pod for pod in case.failing if pod.status.phase == "Pending"]
    warnings = case.warnings(waiting) if waiting else []
    if said := next((w for w in warnings if _IN_USE.search(w.message)), None):
        case.conclude(
            Cause.VOLUME_ALREADY_BOUND,
            f"{case.name} cannot start: another pod or node holds its volume exclusively: "
            f"{gist(said.message)}",
            [case.quote(said, "Its volume is in exclusive use elsewhere."), case.state()],
            "Stop the pod that holds the volume, and roll this workload out with Recreate.",
            strength=0.8,
        )


def permission_denied(case: Case) -> None:
    pods = case.failing or health.live_pods(case.status)
    if not pods or not (mounts := _mounts(pods[0].spec)):
        return
    spec = pods[0].spec
    warnings = case.warnings(case.failing, *_REFUSED_IN)
    warning = next((w for w in warnings if _DENIED.search(w.message)), None)
    if warning and "pull" in warning.message.lower():
        warning = None
    logged = case.logged(_DENIED) if case.crashing or _stores(spec) else None
    text = logged.line.message if logged else ""
    named = [mount for mount in mounts if mount.mount_path in text]
    in_its_image = FILE_DENIED.match(text) and not _stores(spec)
    if logged and not named and (_NOT_A_FILE.search(text) or in_its_image):
        logged = None
    # A line that names no mount may be about the image's own files.
    placed = bool(warning or named or _stores(spec))
    if logged and not case.failing:
        time = logged.line.time
        if logged.line.previous or (time and time < case.scene.since - health.RECENT):
            return
    said = warning or logged
    if not said:
        return
    paths = listed(mount.mount_path + " (read-only)" * mount.read_only for mount in named or mounts)
    case.conclude(
        Cause.VOLUME_PERMISSION_DENIED,
        f"{case.name} is denied access to its volume at {paths}.",
        [
            case.quote(said, f"{case.name} is refused access to a file."),
            case.note(EvidenceKind.SPEC, f"{case.name} mounts {paths} as {_identity(spec)}."),
            case.state() if case.failing else None,
        ],
        f"Make the volume writable for {case.name}: set its owner or fsGroup, or runAsUser.",
        basis=Basis.MECHANISM if placed else Basis.SIGNAL,
        strength=0.88 if case.failing and placed else 0.72,
        fields=["securityContext", "volumeMounts"],
    )


def _refused(warnings: list[k8s.Event]) -> tuple[Cause, str] | None:
    for warning in warnings:
        for cause, pattern, detail in _REFUSALS:
            if re.search(pattern, warning.message, re.I):
                return cause, detail
    return None


def _why_unbound(claim: k8s.PersistentVolumeClaim, estate: Estate) -> tuple[Cause, str] | None:
    wanted = claim.spec.storage_class_name or ""
    classes = {c.metadata.name: c for c in estate.index.kinds["StorageClass"]}
    provisioned = wanted in classes and classes[wanted].provisioner != _STATIC
    # A claim that names no access mode is not valid, so its spec was left out of the listing.
    if not claim.spec.access_modes:
        return None
    if provisioned and not claim.spec.volume_name and not claim.spec.selector:
        return None
    volumes = [
        v
        for v in estate.index.kinds["PersistentVolume"]
        if claim.spec.volume_name in (None, "", v.metadata.name)
    ]

    def distance(volume: k8s.PersistentVolume) -> tuple[bool, bool, bool, int, float]:
        causes = [cause for cause, _ in _mismatches(claim, volume)]
        likeness = SequenceMatcher(None, claim.metadata.name, volume.metadata.name).ratio()
        taken = Cause.VOLUME_ALREADY_BOUND in causes
        shared = set(words(claim.metadata.name)) & set(words(volume.metadata.name))
        meant = bool(shared - _GENERIC) and len(causes) == 1
        return bool(causes), not meant, taken, len(causes), -likeness

    mismatches = _mismatches(claim, min(volumes, key=distance)) if volumes else []
    if volumes and not mismatches:
        return None
    # A volume that is taken, and would not suit anyway, was never meant for this claim.
    stranger = len(mismatches) > 1 and mismatches[0][0] is Cause.VOLUME_ALREADY_BOUND
    if wanted and wanted not in classes and (stranger or not volumes):
        return Cause.VOLUME_STORAGE_CLASS_MISMATCH, f"there is no storage class {wanted}"
    offered = any((volume.spec.storage_class_name or "") == wanted for volume in volumes)
    if not (claim.spec.volume_name or provisioned or offered) and (stranger or not volumes):
        detail = f"no volume has its class '{wanted}', and nothing provisions one"
        return Cause.VOLUME_STORAGE_CLASS_MISMATCH, detail
    return mismatches[0] if mismatches else None


def _mismatches(
    claim: k8s.PersistentVolumeClaim, volume: k8s.PersistentVolume
) -> list[tuple[Cause, str]]:
    asks, has, it = claim.spec, volume.spec, f"the volume {volume.metadata.name}"
    holder, own = has.claim_ref, claim.metadata
    size, capacity = asks.resources.requests.get("storage"), has.capacity.get("storage")
    taken = holder is not None and (
        holder.name != own.name
        or holder.namespace not in (None, own.namespace)
        or volume.status.phase == "Released"
    )
    checks = [
        (
            taken,
            Cause.VOLUME_ALREADY_BOUND,
            f"{it} still belongs to the claim {holder.name if holder else ''}",
        ),
        (
            (asks.storage_class_name or "") != (has.storage_class_name or ""),
            Cause.VOLUME_STORAGE_CLASS_MISMATCH,
            f"it asks for the class '{asks.storage_class_name or ''}' and {it} "
            f"has '{has.storage_class_name or ''}'",
        ),
        (
            not set(asks.access_modes) <= set(has.access_modes),
            Cause.VOLUME_ACCESS_MODE_MISMATCH,
            f"it asks for {listed(asks.access_modes)} and {it} offers {listed(has.access_modes)}",
        ),
        (
            amount(size) > amount(capacity),
            Cause.VOLUME_CAPACITY_MISMATCH,
            f"it asks for {size} and {it} holds {capacity}",
        ),
        (
            asks.selector is not None and not selects(asks.selector, volume.metadata.labels),
            Cause.VOLUME_SELECTOR_MISMATCH,
            f"it selects {selector_text(asks.selector or k8s.LabelSelector())} and {it} "
            f"has {pairs(volume.metadata.labels)}",
        ),
    ]
    return [(cause, detail) for failed, cause, detail in checks if failed]


def _claim_name(volume: k8s.Volume) -> str | None:
    return volume.persistent_volume_claim.claim_name if volume.persistent_volume_claim else None


def _stores(spec: k8s.PodSpec) -> bool:
    return any(_claim_name(volume) or volume.host_path for volume in spec.volumes)


def _mounts(spec: k8s.PodSpec) -> list[k8s.VolumeMount]:
    """Those of storage if there is any, else all but the ones that Kubernetes adds."""
    storage = {v.name for v in spec.volumes if _claim_name(v) or v.host_path}
    return [
        mount
        for container in (*spec.containers, *spec.init_containers)
        for mount in container.volume_mounts
        if (mount.name in storage if storage else "/run/secrets/" not in mount.mount_path)
    ]


def _identity(spec: k8s.PodSpec) -> str:
    contexts = [*(c.security_context for c in spec.containers[:1]), spec.security_context]
    user = next((c.run_as_user for c in contexts if c and c.run_as_user is not None), None)
    group = spec.security_context.fs_group if spec.security_context else None
    who = "the image's user" if user is None else f"user {user}"
    return who if group is None else f"{who} with fsGroup {group}"
