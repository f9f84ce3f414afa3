"""No request that schemathesis derives from the OpenAPI file gets a server error."""

import os
from itertools import cycle
from pathlib import Path

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import GenerationMode

from sentinel_contracts.command import Role
from tests.support.incidents import begin

pytestmark = pytest.mark.xdist_group("room")

EXAMPLES = int(os.environ.get("OPENAPI_EXAMPLES", 8))
SCHEMA = schemathesis.openapi.from_path(Path(__file__).parents[2] / "contracts/openapi.json")
OPERATIONS = [found.ok() for found in SCHEMA.get_all_operations()]


@pytest.fixture(scope="module")
def target(team):
    with requests.Session() as session:
        session.trust_env = False
        yield session, begin(team), team.client("root", Role.ADMIN).token


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation.label)
def test_no_request_gets_a_server_error_or_an_undescribed_answer(team, target, operation):
    session, incident, token = target
    real = (
        incident.rest().approval_requests[0].id if "/approvals" in operation.path else incident.id
    )
    # A made-up id stops at 404, so most requests get one that reaches the core.
    ids = cycle([real, real, None])
    checks = [schemathesis.checks.not_a_server_error]
    checks += [schemathesis.checks.response_schema_conformance]

    @given(case=operation.as_strategy() | operation.as_strategy(GenerationMode.NEGATIVE))
    @settings(
        max_examples=EXAMPLES,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    def send(case):
        if "id" in case.path_parameters and (name := next(ids)):
            case.path_parameters["id"] = name
        headers = {"Authorization": f"Bearer {token}"}
        case.call_and_validate(team.url, session=session, headers=headers, checks=checks)

    send()
