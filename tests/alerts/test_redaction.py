"""Secrets as they appear in alerts, logs, diffs and error replies. Every one is invented."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic_core import to_json

from sentinel_contracts.tools import repo
from sentinel_runtime.redaction import REDACTED, redact, scrub, scrub_json

SECRET = "Zq7wXk29fLm4Rt81"

IN_ALERTS = [
    "Cannot reach https://monitor:§@search.example:9200/_health",
    "redis://:§@cache:6379/0 is down",
    "amqp://app:p@§@rabbit/vhost",
    "postgres://app:a/§+b@db:5432/shop",
    "https://§§@errors.example/42",
    "probe of https://api.example/v1?api_key=§&page=2 failed",
    "https://blob.example/a?sv=2024&sig=§%3D",
    "https://s3.example/a?X-Amz-Credential=§%2F&X-Amz-Signature=§",
    "https://sso.example/?next=%2Fa%3Faccess_token%3D§",
    "Post https://hooks.slack.com/services/T01/B02/§: EOF",
    "Post https://api.telegram.org/bot123:§/sendMessage: EOF",
]
IN_LOGS = [
    "dial app:§@tcp(db:3306)/shop: refused",
    "host=db user=app password=§ dbname=shop",
    "host=db password='two § words' dbname=shop",
    "Server=db;User Id=app;Password=a;§;Encrypt=true",
    "Endpoint=sb://bus.example/;SharedAccessKey=§=",
    "config: {Host:db Password:§ Port:5432}",
    "headers=map[Accept:[*/*] Authorization:[Basic §] X-Api-Key:[§]]",
    "{'Authorization': 'Token §', 'Cookie': 'theme=dark; sid=§'}",
    "Set-Cookie: sid=§; HttpOnly",
    'Parameters: {"user"=>"zoe", "password"=>"§"}',
    "statement: ALTER ROLE app WITH PASSWORD '§'",
    "CREATE USER app IDENTIFIED WITH mysql_native_password BY '§'",
    "+ mysql -h db -uroot -p§ shop",
    "+ redis-cli -h cache -a § ping",
    "+ curl -sS -u admin:§ https://ci.example",
    "exec: worker --queue mail --db-password § -Dtrust.storePassword=§",
    "login failed with password: §",
    "refreshing with token: §",
]
IN_DIFFS = [
    "-DB_PASS=§\n+DB_PASS=a&§,b",
    "+export AWS_SECRET_ACCESS_KEY=§/§",
    "+SECRET_KEY_BASE: §",
    "+password    = §",
    '+\tapiKey := "§"',
    "+settings['client_secret'] = '§'",
    '+  "password": "a\\"§",',
    "+  password: |-\n+    §",
    "+<db.password>§</db.password>",
    "+requirepass §",
    '+        - name: DB_PASSWORD\r\n+          value: "§"',
    "         - name: API_TOKEN\n-          value: §\n+          value: §2",
    '+{"auths": {"registry.example": {"auth": "§=="}}}',
    "+    client-key-data: §",
    "+-----BEGIN OPENSSH PRIVATE KEY-----\n+§\n+-----END OPENSSH PRIVATE KEY-----",
    "+-----BEGIN PGP PRIVATE KEY BLOCK-----\n+§",
]
IN_REPLIES = [
    '{"error": "invalid_grant", "refresh_token":"§"}',
    '{"env":[{"name":"DB_PASSWORD","value":"§"}]}',
    '{"headers": {"authorization": ["Bearer §"]}}',
    "401: Bearer §.x is not valid",
    *(
        f"the key {prefix}§§§ was revoked"
        for prefix in ("ghp_", "github_pat_", "glpat-", "glsa_", "xoxb-", "sk_live_", "sk-", "hvs.")
    ),
    "could not parse eyJ§.eyJ§.§",
]
EVIDENCE = [
    'MountVolume.SetUp failed for volume "tls" : secret "cart-tls" not found',
    "couldn't find key password in Secret shop/database",
    "Access denied for user 'app'@'10.0.0.7' (using password: YES)",
    'FATAL: password authentication failed for user "app"',
    "invalid token: signature has expired",
    "failed to refresh credentials: context deadline exceeded",
    "request failed authorization: denied by policy",
    "SELECT * FROM sessions WHERE token = $1 AND api_key = %s OR secret = ?",
    "+    token = request.headers.get(name)\n+    if token == other:",
    "+  automountServiceAccountToken: false\n+  secretName: cart-tls\n+  password: ${DB_PASSWORD}",
    '{"secret":{"secretName":"cart-tls"},"token":null,"max_tokens":100}',
    "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:",
    "DB_PASSWORD:  <set to the key 'password' in secret 'database'>",
    "mysql --password --host db -P 3306",
    "GET https://shop.example:8443/users/zoe@shop.example",
    "pulling registry.example:5000/cart@sha256:0123456789abcdef",
    "ssh://git@git.example/shop.git",
    "pod task-sk-notification-worker-7c9d5b6f48-x2kqp restarted",
    "missing bearer authentication",
]


@pytest.mark.parametrize("form", [*IN_ALERTS, *IN_LOGS, *IN_DIFFS, *IN_REPLIES])
def test_a_secret_is_removed_and_the_text_before_it_stays(form):
    text = form.replace("§", SECRET)

    clean = redact(f"before\n{text}")

    assert SECRET not in clean and REDACTED in clean and clean.startswith("before\n")
    assert redact(clean) == clean


@pytest.mark.parametrize("form", [*IN_ALERTS, *IN_LOGS, *IN_DIFFS, *IN_REPLIES])
def test_a_secret_is_removed_from_inside_a_json_log_line(form):
    assert SECRET not in redact(json.dumps({"msg": form.replace("§", SECRET)}))


@pytest.mark.parametrize("text", EVIDENCE)
def test_what_only_speaks_of_a_secret_is_kept(text):
    assert redact(text) == text


def test_the_fields_around_a_secret_stay():
    for text in (
        "postgres://app:§@db:5432/shop?sslmode=require",
        "https://api.example/v1?token=§&page=2",
        "Server=db;Password=§;User Id=app",
        '{"password": "§", "host": "db"}',
        '{"msg": "{\\"password\\": \\"§\\", \\"host\\": \\"db\\"}"}',
    ):
        assert redact(text.replace("§", SECRET)) == text.replace("§", REDACTED)


def test_a_value_is_known_by_the_name_beside_it():
    container = {
        "env": [{"name": "DB_PASSWORD", "value": SECRET}, {"name": "DB_HOST", "value": "db"}],
        "args": ["--api-key", SECRET, "--password", "--port", "80"],
        "labels": {"db_pass": SECRET, f"https://a:{SECRET}@db": "up"},
    }

    assert scrub(container) == json.loads(json.dumps(container).replace(SECRET, REDACTED))


def test_a_model_keeps_its_type_and_a_clean_one_is_not_copied():
    clean = repo.Diff(files=[repo.FileDiff(path="a", patch="+x = 1")])
    leaky = repo.Diff(files=[repo.FileDiff(path=".env", patch=f"+TOKEN={SECRET}")])

    assert scrub(clean) is clean
    assert scrub(leaky).files == [repo.FileDiff(path=".env", patch=f"+TOKEN={REDACTED}")]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(st.characters(exclude_categories=[]), min_size=1))
def test_any_password_in_json_is_removed_and_the_result_can_be_stored(password):
    line = json.dumps({"password": password + SECRET, "note": "\0\ud800"}, ensure_ascii=False)

    clean = redact(line + password).encode()

    assert SECRET.encode() not in clean and b"\0" not in clean


# A rule that rescanned the rest of the text at each of these would run for hours.
@pytest.mark.timeout(60)
@pytest.mark.parametrize(
    "unit",
    ["://a:", "a:", "\\", " ", "-", "eyJ", "-eyJ", "token", 'token:\\"', "token=a&", "<", "curl "],
)
def test_repetitive_text_does_not_stall_a_rule(unit):
    hints = '@ authorization bearer cookie key mysql curl redis-cli sig= auth" eyj hooks '
    text = f"password={SECRET} {hints}auth" + unit * (2**18 // len(unit))

    assert SECRET not in redact(text)


@pytest.mark.parametrize(
    "value",
    [
        *(form.replace("§", SECRET) for form in (*IN_ALERTS, *IN_LOGS, *IN_DIFFS, *IN_REPLIES)),
        *({name: SECRET} for name in ("PASSWORD", "Cookie", "to\u212aen", "credent\u0131al")),
        ["--pwd", SECRET],
        {"name": "DSN", "value": SECRET},
        {"patch": f"+dsn = {SECRET}"},
        {"kind": "ConfigMap", "metadata": {}, "data": {"dsn": SECRET}},
        "a\0b",
    ],
)
def test_encoded_json_loses_what_its_value_would(value):
    assert scrub_json(to_json(value)) == to_json(scrub(value)) != to_json(value)
