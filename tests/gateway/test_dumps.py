"""kubectl's output as people save it. `tests/kubernetes` reads that of the real kubectl."""

import io
import json

import pytest
import yaml

from sentinel_runtime.errors import UserError
from sentinel_tools import dumps

POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "cart", "namespace": "shop", "creationTimestamp": "2031-03-01T10:00:00Z"},
    "spec": {"containers": [{"name": "web", "image": "café:1"}]},
}
CERTIFICATE = {
    "apiVersion": "cert-manager.io/v1",
    "kind": "Certificate",
    "metadata": {"name": "login", "namespace": "shop", "resourceVersion": "10"},
    "status": {
        "renewalTime": "2032-01-01T00:00:00Z",
        "conditions": [{"type": "Ready", "lastTransitionTime": "2031-03-02T12:00:00+02:00"}],
    },
}
OBJECTS = [CERTIFICATE, POD]
LIST = {"apiVersion": "v1", "items": OBJECTS, "kind": "List"}
JSON, YAML = json.dumps(LIST, indent=4), yaml.safe_dump(LIST)
START = "==== START logs for container web of pod shop/cart ====\n"


def line_of(word, text):
    return len(text[: text.index(word)].splitlines())


def read(tmp_path, *contents):
    paths = [tmp_path / f"file{number}" for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return dumps.read(paths)


@pytest.mark.parametrize(
    "contents",
    [
        [JSON],
        [YAML.replace("'20", "20").replace("0Z'", "0Z").replace(":00'", ":00")],
        [yaml.safe_dump_all([None, *OBJECTS])],
        ["\n".join(map(json.dumps, OBJECTS))],
        [json.dumps(OBJECTS)],
        [json.dumps(POD), yaml.safe_dump(CERTIFICATE)],
        [JSON, JSON.replace('"10"', '"9"').replace("Ready", "Older")],
        [YAML.replace("\n", "\r\n").encode("utf-16")],
        [JSON.encode("utf-8-sig")],
        [f"```\n$ kubectl get all -o yaml\nWarning: v1 Endpoints is deprecated\n{YAML}```\n"],
    ],
    ids=range(10),
)
def test_every_form_gives_the_same_objects(tmp_path, contents):
    dump = read(tmp_path, *contents)

    assert (dump.objects, dump.kinds) == (OBJECTS, ["Certificate", "Pod"])
    assert dump.latest.isoformat() == "2031-03-02T10:00:00+00:00"


@pytest.mark.parametrize("ending", [" \n", "\r", " \r\n"])
def test_a_stream_is_read_whatever_ends_its_lines(tmp_path, ending):
    stream = f"{JSON}\n{START}panic\n{START.replace('START', 'END')}"
    dump = read(tmp_path, stream.replace("\n", ending))
    assert (dump.objects, [log.text.strip() for log in dump.logs]) == (OBJECTS, ["panic"])


def test_a_stream_of_lists_and_logs_is_read_from_standard_input(monkeypatch):
    bare = {key: POD[key] for key in ("metadata", "spec")}
    lists = [{"kind": "PodList", "apiVersion": "v1", "items": [bare]}]
    lists.append({"kind": "EventList", "apiVersion": "v1", "items": None})
    logs = [b'{"level": "error"}\ncaf\xe9', b"Request log error: no route\n"]
    stream = "".join(map(json.dumps, lists)).encode() + b"\n"
    stream += b"".join(
        (START.encode() + log + START.replace("START", "END").encode()) for log in logs
    )
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stream)))

    dump = dumps.read(["-"])

    assert (dump.objects, dump.kinds) == ([POD], ["Event", "Pod"])
    assert dump.logs == [dumps.PodLog("shop", "cart", "web", '{"level": "error"}\ncaf\ufffd')]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (" \n", ":1: the file is empty"),
        (JSON[:300], f":{len(JSON[:300].splitlines())}: the file is cut short"),
        (YAML[: YAML.index("  spec:")], ":19: the file is cut short"),
        (
            f"{JSON}\n{START}panic",
            f":{len(JSON.splitlines()) + 1}: the file is cut short, in the log of cart",
        ),
        (YAML[: YAML.index("  spec:") + 4], ":20: the file is cut short"),
        (
            f"{JSON}\n> {START}",
            f":{len(JSON.splitlines()) + 1}: not valid JSON: the line that begins a",
        ),
        (yaml.safe_dump(POD) * 2, ":11: `apiVersion` is given twice"),
        ("NAME   READY\ncart   1/1\n", ":1: this is not a Kubernetes object; save"),
        (YAML.replace("kind: Pod", "sort: Pod"), ":14: this object has no kind"),
        (
            JSON.replace('"name": "web"', '"name": ["web"]'),
            f":{line_of('web', JSON)}: spec.containers.0.name",
        ),
        ('{"kind": "List", "items": []}', "there is no Kubernetes object"),
        (b"\x1f\x8b\x08", "unpack it first"),
        ("kind: café".encode("latin-1"), "not UTF-8"),
        ("[" * 100_000, "nested too deeply"),
        ("a: " + "[" * 100_000, "nested too deeply"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "alias",
        ),
    ],
    ids=range(16),
)
def test_a_bad_file_is_named_with_its_line_and_the_cause(tmp_path, content, message):
    with pytest.raises(UserError, match="file0") as raised:
        read(tmp_path, content)
    assert message in str(raised.value)


def test_a_huge_or_missing_file_is_refused_unread(tmp_path):
    with (huge := tmp_path / "huge.json").open("wb") as file:
        file.truncate(dumps.MAX_BYTES + 1)

    with pytest.raises(UserError, match=r"huge\.json: the input is over 256 MiB"):
        dumps.read([tmp_path])
    with pytest.raises(UserError, match="absent: No such file"):
        dumps.read([huge.with_name("absent")])
