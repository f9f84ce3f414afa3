"""Sessions, the origin checks and the content policy, over plain HTTP."""

import json
import re
from datetime import timedelta

import httpx
import pytest
from sqlalchemy import insert, select
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from sentinel_contracts.command import Principal, Role
from sentinel_controller.api import stored_sessions
from sentinel_runtime import clock
from sentinel_runtime.store import credentials
from sentinel_runtime.store.tables import sessions

pytestmark = pytest.mark.xdist_group("room")

COMMAND = "/api/v1/investigations/none/promote"


@pytest.fixture
def http(room):
    with httpx.Client(base_url=room.url, trust_env=False, verify=False, timeout=60) as client:
        yield client


def open_session(room, http, token, **headers):
    headers = {"Origin": room.url, **headers}
    return http.post("/room/session", json={"token": token}, headers=headers)


def listen(room, http, origin):
    cookie = "; ".join(f"{name}={value}" for name, value in http.cookies.items())
    address = room.url.replace("http", "ws") + "/api/v1/events"
    return connect(address, origin=origin, additional_headers={"Cookie": cookie}, proxy=None)


def test_a_session_is_a_new_secret_that_scripts_and_other_sites_cannot_use(room, http):
    token = room.client("sam").token
    cookie = open_session(room, http, f" {token}\n").headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie and token not in cookie
    assert http.get("/api/v1/me").json() == {"name": "sam", "role": "approver"}


def test_only_a_valid_token_of_a_person_signs_in(room, http):
    assert open_session(room, http, "sntl_unknown").status_code == 401
    assert open_session(room, http, room.client("am", Role.ALERT_SOURCE).token).status_code == 403
    assert open_session(room, http, "x" * 5000).status_code == 413
    assert open_session(room, http, None).status_code == 422
    token = room.client("sam").token
    assert open_session(room, http, token, Origin="http://other.test").status_code == 403
    assert not http.cookies
    for path in ("/api/v1/investigations", "/api/agents/status", "/room/investigations/x"):
        assert http.get(path).status_code == 401
    with pytest.raises(InvalidStatus, match="403"):
        listen(room, http, room.url)


@pytest.mark.parametrize("origin", [None, "null", "http://other.test", "http://127.0.0.1:1"])
def test_a_session_changes_and_hears_nothing_for_another_origin(room, http, origin):
    open_session(room, http, room.client("sam").token)
    headers = {"Origin": origin} if origin else {}
    assert http.post(COMMAND, headers=headers).status_code == 403
    assert http.delete("/room/session", headers=headers).status_code == 403
    with pytest.raises(InvalidStatus, match="403"):
        listen(room, http, origin)
    assert http.post(COMMAND, headers={"Origin": room.url}).status_code == 404


def test_a_session_ends_no_later_than_its_token(room, http):
    ends, person = clock.now() + timedelta(minutes=5), Principal(name="tem", role=Role.VIEWER)
    token = room.store.transact_now(lambda c: credentials.create(c, person, clock.now(), ends))
    open_session(room, http, token)
    [session] = http.cookies.values()

    def holder(now):
        return room.store.read_now(lambda c: stored_sessions.authenticate(c, session, None, now))

    assert (holder(ends - timedelta(seconds=1)), holder(ends)) == (person, None)


@pytest.mark.parametrize("role", [None, "admin"])
def test_a_row_written_by_the_controller_s_database_role_opens_no_session(room, http, role):
    open_session(room, http, room.client("root", Role.ADMIN).token)
    [name] = http.cookies

    def copy_a_session(connection):
        real = connection.execute(select(sessions).where(sessions.c.name == "root")).first()
        mine = {"hash": credentials.hash_of(f"mine-{role}"), "name": "mine", "role": role}
        connection.execute(insert(sessions), {**real._asdict(), **mine})

    room.store.transact_now(copy_a_session)
    http.cookies.clear()
    assert http.get("/api/v1/me", headers={"Cookie": f"{name}=mine-{role}"}).status_code == 401


def test_signing_out_ends_the_session_and_its_socket_and_not_the_token(room, http):
    client = room.client("sam")
    open_session(room, http, client.token)
    [(name, session)] = http.cookies.items()
    with listen(room, http, room.url) as socket:
        assert json.loads(socket.recv(60))["type"] == "catch_up"
        http.delete("/room/session", headers={"Origin": room.url})
        with pytest.raises(ConnectionClosed, match="1008"):
            for _ in range(20):
                socket.recv(60)
    assert not http.cookies
    assert http.get("/api/v1/me", headers={"Cookie": f"{name}={session}"}).status_code == 401
    assert client.get(Principal, "me").name == "sam"


@pytest.mark.parametrize("path", ["/", "/room/static/any/js/main.js", "/api/v1/me", "/nowhere"])
def test_every_answer_carries_the_content_policy(http, path):
    headers = http.get(path).headers
    policy = headers["content-security-policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert headers["x-content-type-options"] == "nosniff"


def test_a_browser_keeps_only_the_files_of_the_page_that_this_controller_serves(http):
    page = http.get("/")
    main = re.search(r'src="(/room/static/\w+/js/main.js)"', page.text)[1]

    assert page.headers["cache-control"] == "no-store"
    assert "immutable" in http.get(main).headers["cache-control"]
    assert http.get("/room/static/other/js/main.js").headers["cache-control"] == "no-store"
    assert http.get(main.replace("js/main.js", "absent.js")).status_code == 404


def test_a_viewer_starts_no_scenario(room, http):
    open_session(room, http, room.client("val", Role.VIEWER).token)
    assert http.post("/demo/scenarios/watch", headers={"Origin": room.url}).status_code == 403
