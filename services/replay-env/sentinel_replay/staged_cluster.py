"""The Kubernetes objects of a scenario: healthy, except as its troubles patch them."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic_core import to_jsonable_python

from .scenario import Scenario, Trouble, merged
from .state import Running, State

Raw = dict[str, Any]

_PORT = 8080
_PODS_SHOWN = 100
_READY = [{"type": "Ready", "status": "True"}]


def staged_objects(scenario: Scenario, state: State, troubles: Sequence[Trouble]) -> list[Raw]:
    objects = [_node(name) for name in scenario.nodes]
    objects.append({"kind": "ServiceAccount", "metadata": {"name": "default"}})
    for index, name in enumerate(scenario.services):
        objects += _service(name, index, state.services[f"service/{name}"], list(scenario.nodes))
    places: dict[str, list[int]] = defaultdict(list)

    def note(place: int) -> None:
        item, meta = objects[place], objects[place]["metadata"]
        for name in {meta["name"], meta.get("labels", {}).get("app")}:
            places[f"{item['kind']}/{name}"].append(place)

    for place in range(len(objects)):
        note(place)
    for trouble in troubles:
        for address, patch in trouble.kubernetes.items():
            for place in places[address]:
                objects[place] = merged(objects[place], patch)
            if not places[address]:
                kind, _, name = address.partition("/")
                objects.append(merged({"kind": kind, "metadata": {"name": name}}, patch))
                note(len(objects) - 1)
    for item in objects:
        name = item["metadata"]["name"]
        if item["kind"] == "Node" and f"node/{name}" in state.schedulable:
            item["spec"] = item.get("spec", {}) | {
                "unschedulable": not state.schedulable[f"node/{name}"]
            }
        elif item["kind"] not in ("Node", "PersistentVolume", "StorageClass"):
            item["metadata"] = {"namespace": scenario.namespace} | item["metadata"]
    plain: list[Raw] = to_jsonable_python(objects)
    return plain


def _node(name: str) -> Raw:
    capacity = {"cpu": "64", "memory": "256Gi", "pods": "250"}
    return {
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
        "status": {"capacity": capacity, "allocatable": capacity, "conditions": _READY},
    }


def _service(name: str, index: int, running: Running, nodes: list[str]) -> Iterator[Raw]:
    release = running.history[0] if running.history else None
    version, deployed = (release.version, release.deployed_at) if release else ("latest", None)
    started = max(filter(None, (deployed, running.restarted_at)), default=None)
    replicas, labels = running.replicas or 0, {"app": name}
    digest = hashlib.sha256(f"{version} {running.restarted_at is None}".encode()).hexdigest()
    replica_set = f"{name}-{digest[:10]}"
    container = {
        "name": name,
        "image": f"registry.example/{name}:{version}",
        "ports": [{"containerPort": _PORT, "name": "http"}],
        "resources": {
            "requests": {"cpu": "250m", "memory": "256Mi"},
            "limits": {"cpu": "1", "memory": "1Gi"},
        },
    }
    pod_spec = {"containers": [container]}
    workload = {
        "spec": {
            "replicas": replicas,
            "paused": running.paused,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod_spec},
        },
        "status": dict.fromkeys(
            ("replicas", "readyReplicas", "availableReplicas", "updatedReplicas"), replicas
        ),
    }

    def owned(own_name: str, kind: str, owner: str) -> Raw:
        return {
            "name": own_name,
            "labels": labels,
            "creationTimestamp": started,
            "ownerReferences": [{"kind": kind, "name": owner}],
        }

    yield {"kind": "Deployment", "metadata": {"name": name}, **workload}
    yield {"kind": "ReplicaSet", "metadata": owned(replica_set, "Deployment", name), **workload}
    addresses = []
    for number in range(min(replicas, _PODS_SHOWN)):
        pod, node = f"{replica_set}-{number:05d}", nodes[(index + number) % len(nodes)]
        address = f"10.{index // 256}.{index % 256}.{number + 2}"
        addresses.append(
            {"ip": address, "nodeName": node, "targetRef": {"kind": "Pod", "name": pod}}
        )
        state = {"running": {"startedAt": started}}
        yield {
            "kind": "Pod",
            "metadata": owned(pod, "ReplicaSet", replica_set),
            "spec": {**pod_spec, "nodeName": node},
            "status": {
                "phase": "Running",
                "podIP": address,
                "startTime": started,
                "conditions": _READY,
                "containerStatuses": [{"name": name, "ready": True, "state": state}],
            },
        }
    ports = [{"name": "http", "port": _PORT, "targetPort": _PORT}]
    yield {
        "kind": "Service",
        "metadata": {"name": name},
        "spec": {"selector": labels, "ports": ports},
    }
    subsets = [{"addresses": addresses, "ports": ports}] if addresses else []
    yield {"kind": "Endpoints", "metadata": {"name": name}, "subsets": subsets}
