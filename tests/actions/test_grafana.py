"""The Grafana adapter, on a fake built from the HTTP, Incident and OnCall APIs' documentation."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from sentinel_contracts.tools import comms, observe
from sentinel_tools.backend import Failure
from tests.support.fake_http import Answer

from .calls import CART, MARKUP, MESSAGE, complete, conforms, partial

NOON = datetime(2026, 3, 10, 12, tzinfo=UTC)
WINDOW = {"start": NOON - timedelta(hours=1), "end": NOON + timedelta(hours=1)}
PANELS = [{"title": "Errors"}, {"type": "row", "title": "More", "panels": [{"title": "CPU"}]}]


class Grafana:
    def __init__(self):
        self.annotations, self.incidents, self.activity, self.pages = [], [], [], []
        self.on_call = []

    def __call__(self, request):
        body, params = json.loads(request.body or "{}"), request.params
        match request.path.strip("/").split("/"):
            case ["api", "search"]:
                return [{"uid": "abc"}] if params.get("query") == "cart" else []
            case ["api", "dashboards", "uid", "abc"]:
                return {"dashboard": {"title": "Cart", "panels": PANELS}}
            case ["api", "annotations"] if body:
                assert request.headers["Authorization"] == "Bearer writes"
                self.annotations.insert(0, body)
                return {"id": len(self.annotations), "message": "Annotation added"}
            case ["api", "annotations"]:
                return [
                    mark
                    for mark in self.annotations
                    if params["tags"] in mark["tags"]
                    and int(params["from"]) <= mark["time"] <= int(params["to"])
                ][: int(params.get("limit", 100))]
            case ["api", "plugins", "grafana-irm-app", "resources", "api", "v1", method]:
                return self.incident_api(method, body)
            case ["oncall", "api", "v1", *rest] if request.headers["X-Grafana-URL"]:
                signed_in = request.headers["Authorization"] == ("writes" if body else "reads")
                return self.oncall_api(rest, body) if signed_in else Answer(403)
        return Answer(404, {"message": "Not found"})

    def incident_api(self, method, body):
        match method:
            case "IncidentsService.CreateIncident":
                made = {"incidentID": str(len(self.incidents)), "overviewURL": "/a/irm/1"}
                self.incidents.append(body | made)
                return {"incident": self.incidents[-1]}
            case "IncidentsService.GetIncident" if body["incidentID"].isdecimal():
                return {"incident": self.incidents[int(body["incidentID"])]}
            case "IncidentsService.QueryIncidentPreviews":
                start = int(body.get("cursor", {}).get("nextValue", 0))
                end = start + body["query"]["limit"]
                cursor = {"nextValue": str(end), "hasMore": end < len(self.incidents)}
                # Go writes an empty list as null.
                previews = self.incidents[::-1][start:end] or None
                return {"incidentPreviews": previews, "cursor": cursor}
            case "ActivityService.AddActivity":
                self.activity.insert(0, body | {"activityItemID": "a1"})
                return {"activityItem": self.activity[0]}
            case "ActivityService.QueryActivity":
                limit = body["query"]["limit"]
                cursor = {"hasMore": len(self.activity) > limit}
                return {"activityItems": self.activity[:limit] or None, "cursor": cursor}
        return {"error": "not found"}

    def oncall_api(self, path, body):
        match path:
            case ["schedules", "S1"]:
                return {"on_call_now": self.on_call}
            case ["users", user]:
                return {"username": user, "email": f"{user}@shop.example"}
            case ["escalation"]:
                self.pages.append(body)
                return {"id": "I1"}
        return Answer(404, {"detail": "Not found."})


@pytest.fixture
def grafana():
    return Grafana()


@pytest.fixture
async def tools(connect, serve, credentials, grafana):
    url = serve(grafana).url
    oncall = {"oncall_url": f"{url}/oncall", "oncall_schedule": "S1", "oncall_team": "T1"}
    return await connect(grafana={"url": url, "incidents": True, **oncall, **credentials})


async def test_an_annotation_shows_as_text_on_a_dashboard_linked_to_the_window(tools, grafana):
    await tools(comms.CREATE_ANNOTATION, **MESSAGE, component=CART, time=NOON, text=MARKUP)

    board = await conforms(tools, observe.GET_DASHBOARD, component=CART, **WINDOW)

    assert (board.title, board.panels) == ("Cart", ["Errors", "CPU"])
    assert [(mark.time, mark.text) for mark in board.annotations] == [(NOON, MARKUP)]
    assert board.link.endswith("/d/abc?from=1773140400000&to=1773147600000&var-service=cart")
    assert "<" not in grafana.annotations[0]["text"]
    grafana.annotations *= 300
    assert partial(await tools(observe.GET_DASHBOARD, component=CART, **WINDOW))


async def test_finding_nothing_is_a_complete_answer(tools):
    board = await tools(observe.GET_DASHBOARD, component="service/search", **WINDOW)
    incident, oncall = await tools(comms.GET_INCIDENT), await tools(comms.GET_ONCALL)

    assert (board.title, incident.incident, oncall.people) == (None, None, [])
    assert all(map(complete, (board, incident, oncall)))
    assert [check.ok for check in await tools.checks()] == [True] * 3


async def test_an_incident_is_declared_noted_and_found_across_pages(tools, grafana):
    made = await tools(comms.CREATE_INCIDENT, **MESSAGE, title="Cart is down", severity="error")
    await tools(comms.ADD_INCIDENT_ACTIVITY, **MESSAGE, incident_id=made.reference, text="Noted")
    grafana.incidents += [{"incidentID": "x", "title": "Cartography is slow"}] * 120

    found = await conforms(tools, comms.GET_INCIDENT, component=CART)

    assert (found.incident.id, found.incident.open, found.link) == (made.reference, True, made.link)
    assert found.incident.activity == ["```text\nNoted\n```"]
    grafana.activity *= 101
    assert partial(await tools(comms.GET_INCIDENT, incident_id=made.reference))
    assert (await tools.fails(comms.GET_INCIDENT, incident_id="x")).failure is Failure.INVALID


async def test_an_incident_beyond_the_pages_read_is_not_said_to_be_absent(tools, grafana):
    grafana.incidents = [{"incidentID": "x", "title": "Search is slow"}] * 600

    assert partial(await tools(comms.GET_INCIDENT, component=CART))


async def test_the_on_call_is_read_and_paged(tools, grafana):
    grafana.on_call = ["al"]

    oncall = await conforms(tools, comms.GET_ONCALL)
    await tools(comms.PAGE_ONCALL, **MESSAGE, summary="Approve req-1", severity="critical")

    assert oncall.people == ["al@shop.example"]
    assert [(p["team"], p["important_team_escalation"]) for p in grafana.pages] == [("T1", True)]
