"""A cluster with a past: lines of revisions and a change history. Times are minutes before now."""

import json
from copy import deepcopy

from sentinel_contracts.changes import differences
from tests.cases.batch_9.builder import OLD, Case
from tests.cases.writing import write_metrics
from tests.support.worlds import diagnose

API, ONSET = "service/api", 20
THROWN = "ERROR TypeError: cannot unpack non-iterable NoneType object in totals.py"
_REVISION = "deployment.kubernetes.io/revision"


class Cluster(Case):
    """`web` calls `api`, which each test adds. Bystanders are released, crash and log errors."""

    def __init__(self):
        super().__init__("changing")
        self.history, self.by_pod = [], []
        self.expect()

    def find(self, kind, name):
        return next(o for o in self.objects if (o["kind"], o["metadata"]["name"]) == (kind, name))

    def owned_by(self, owner):
        reference = [self.ref(owner) | {"controller": True}]
        return [o for o in self.objects if o["metadata"].get("ownerReferences") == reference]

    def revised(self, name, *steps, **options):
        """Each step is a time and an edit of the template. Revisions are `NAME-r1` and so on."""
        top = self.app(name, "1.1.0", released=steps[-1][0] if steps else OLD, **options)
        unused, running = self.owned_by(top)
        pods = self.owned_by(running)
        self.objects = [o for o in self.objects if o is not unused and o is not running]
        template = top["spec"]["template"]
        for number, (ago, edit) in enumerate([(OLD, None), *steps], 1):
            if edit:
                edit(template)
            newest = self.add(
                "apps/v1",
                "ReplicaSet",
                f"{name}-r{number}",
                born=ago,
                owner=top,
                labels={"app": name},
                notes={_REVISION: str(number)},
                spec=top["spec"] | {"replicas": 0},
                status={"replicas": 0},
            )
        newest["spec"]["replicas"], newest["status"] = len(pods), top["status"]
        top["metadata"]["annotations"] = dict(newest["metadata"]["annotations"])
        for pod in pods:
            self.move(pod, newest)
        return top

    def move(self, pod, revision):
        template = deepcopy(revision["spec"]["template"])
        pod["metadata"]["ownerReferences"] = [self.ref(revision) | {"controller": True}]
        pod["metadata"]["labels"] = template["metadata"]["labels"]
        pod["spec"] |= template["spec"]

    def start(self, name, ago):
        """Makes the pod one that has run well since then."""
        pod = self.find("Pod", name)
        pod["metadata"]["creationTimestamp"] = self.at(ago)
        pod["status"]["conditions"] = [self.condition("Ready", True, ago)]
        (container,) = pod["status"]["containerStatuses"]
        container.pop("lastState", None)
        running = {"running": {"startedAt": self.at(ago)}}
        container |= {"ready": True, "restartCount": 0, "state": running}
        self.objects = [o for o in self.objects if o.get("involvedObject", {}).get("name") != name]
        return pod

    def config(self, name, **data):
        return self.add("v1", "ConfigMap", name, data=data)

    def changed(self, item, ago, before, after, by="kubectl"):
        """Records a Change, and answers its id. What is None was created, or deleted."""
        verb = "created" if before is None else "deleted" if after is None else "edited"
        self.history.append(
            {key: item["metadata"].get(key) for key in ("namespace", "name", "uid")}
            | {"id": f"c{len(self.history)}", "api_version": item["apiVersion"], "verb": verb}
            | {"kind": item["kind"], "at": self.at(ago), "manager": by, "restorable": True}
            | {"differences": [each.model_dump() for each in differences(before, after)]}
        )
        return self.history[-1]["id"]

    def pod_metric(self, name, pod, metric, level):
        rows = ([self.at(ago), f"service/{name}", metric, level(ago), pod] for ago in range(60))
        self.by_pod += [[*row, ""] for row in rows]

    def fails(self, message=THROWN):
        self.failing(ONSET)
        self.log("api", message, ONSET)

    def slows(self, *names):
        for name in names:
            self.metric(name, "latency_p95", 0.12, 2.5, ONSET)
        self.alert("HighLatency", names[-1], "Requests are slow.", ONSET - 6)

    def write(self, folder):
        super().write(folder)
        changes = sorted(self.history, key=lambda change: change["at"])
        history = {"changes": changes, "history_since": self.at(OLD)}
        (folder / "changes.json").write_text(json.dumps(history))
        rows = [
            [self.at(ago), name, metric, value, "", ""]
            for (name, metric), values in self.series.items()
            for ago, value in values
        ]
        write_metrics(folder, sorted([*rows, *self.by_pod]))

    async def diagnosed(self, folder):
        self.write(folder)
        return await diagnose(folder)


def image(tag):
    def edit(template):
        (container,) = template["spec"]["containers"]
        container["image"] = f"{container['image'].rpartition(':')[0]}:{tag}"

    return edit


def env(**values):
    def edit(template):
        (container,) = template["spec"]["containers"]
        known = {each["name"]: each["value"] for each in container.get("env", [])} | values
        container["env"] = [{"name": name, "value": value} for name, value in known.items()]

    return edit


def reads(config_map):
    def edit(template):
        template["spec"]["containers"][0]["envFrom"] = [{"configMapRef": {"name": config_map}}]

    return edit


def marked(part, key, value):
    def edit(template):
        template["metadata"][part] = template["metadata"].get(part, {}) | {key: value}

    return edit


restart = marked("annotations", "kubectl.kubernetes.io/restartedAt", "now")


def undone(result):
    """The component and the Change, or the release, that a runbook would undo."""
    found = result.diagnosis
    if found and "changed_by_release" in found.facts:
        return found.component, found.facts["release"]
    return (found.component, found.facts["change"]) if found and "change" in found.facts else None


def diff(result):
    return list(map(str, result.diagnosis.diff))


def signs(result, component, reader):
    every = (sign for report in result.reports for sign in report.findings.signs)
    return [sign for sign in every if (sign.component, sign.reader) == (component, reader)]
