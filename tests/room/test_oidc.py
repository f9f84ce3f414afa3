"""What the OIDC client accepts, against a provider whose answers the test decides."""

import time
from base64 import urlsafe_b64encode
from hashlib import sha256
from urllib.parse import parse_qsl, urlsplit

import pytest
from joserfc import jwt
from joserfc.jwk import ECKey, OctKey
from pydantic import ValidationError

from sentinel_contracts.command import Principal, Role
from sentinel_controller.api.app import create_app
from sentinel_controller.room.oidc import Attempt, NoRoleError, Provider, SignInError
from sentinel_runtime.errors import UserError
from sentinel_runtime.settings import Settings
from sentinel_runtime.sign_in import Oidc
from tests.support.fake_http import Answer, serving

KEY, OTHER_KEY = (ECKey.generate_key("P-256", {"kid": "1"}) for _ in range(2))
SECRET = "a client secret of thirty-two bytes"
ATTEMPT = Attempt("v" * 64)
SETTINGS = {
    "client_id": "sentinel",
    "client_secret": {"env": "OIDC_SECRET"},
    "roles": {"viewer": ["staff"], "approver": ["sre"]},
}


@pytest.fixture
def idp(monkeypatch):
    monkeypatch.setenv("OIDC_SECRET", SECRET)

    def respond(request):
        claims = {
            "iss": server.url,
            "aud": "sentinel",
            "sub": "7",
            "nonce": ATTEMPT.nonce,
            "exp": time.time() + 60,
            "email": "Ana@Example.test",
            "groups": ["staff", "sre"],
            **server.claims,
        }
        given = {name: value for name, value in claims.items() if value is not None}
        token = jwt.encode({"alg": server.algorithm, "kid": "1"}, given, server.key)
        places = ("authorization_endpoint", "token_endpoint", "jwks_uri", "userinfo_endpoint")
        discovery = {"issuer": server.url, **{name: f"{server.url}/{name}" for name in places}}
        return {
            "/.well-known/openid-configuration": discovery,
            "/token_endpoint": {"id_token": token, "access_token": "access"},
            "/jwks_uri": {"keys": [KEY.as_dict(private=False)]},
            "/userinfo_endpoint": {"sub": "7"},
            **server.answers,
        }[request.path]

    with serving(respond) as server:
        server.claims, server.answers, server.key, server.algorithm = {}, {}, KEY, "ES256"
        server.client = Provider(Oidc(issuer=server.url, **SETTINGS), "http://127.0.0.1/back")
        yield server


async def test_a_person_gets_the_highest_role_of_their_groups_after_proving_the_verifier(idp):
    asked = dict(parse_qsl(urlsplit(await idp.client.address_for(ATTEMPT)).query))
    person = await idp.client.identify(ATTEMPT, "code")
    assert person == Principal(name="ana@example.test", role=Role.APPROVER)
    [sent] = [dict(parse_qsl(r.body.decode())) for r in idp.requests if r.method == "POST"]
    challenge = urlsafe_b64encode(sha256(sent["code_verifier"].encode()).digest())
    assert asked["code_challenge"] == challenge.decode().rstrip("=")
    assert sent["code_verifier"] not in asked.values()


@pytest.mark.parametrize(
    "claims",
    [
        {"iss": "https://other.test"},
        {"aud": "another-client"},
        {"aud": ["sentinel", "another-client"], "azp": "another-client"},
        {"nonce": "of another sign-in"},
        {"nonce": None},
        {"exp": 1},
        {"exp": None},
        {"email": None},
        {"email": "ana\n@example.test"},
        {"email_verified": False},
        {"groups": {"sre": True}},
    ],
    ids=str,
)
async def test_a_token_with_a_wrong_claim_signs_no_one_in(idp, claims):
    idp.claims = claims
    with pytest.raises(SignInError):
        await idp.client.identify(ATTEMPT, "code")


@pytest.mark.parametrize("signer", [(OTHER_KEY, "ES256"), (OctKey.import_key(SECRET), "HS256")])
async def test_a_token_that_the_provider_did_not_sign_is_refused(idp, signer):
    idp.key, idp.algorithm = signer
    with pytest.raises(SignInError):
        await idp.client.identify(ATTEMPT, "code")


async def test_groups_come_from_user_information_only_if_it_is_about_the_same_person(idp):
    idp.claims = {"groups": None}
    with pytest.raises(NoRoleError):
        await idp.client.identify(ATTEMPT, "code")
    idp.answers = {"/userinfo_endpoint": {"sub": "7", "groups": "staff"}}
    assert (await idp.client.identify(ATTEMPT, "code")).role is Role.VIEWER
    idp.answers = {"/userinfo_endpoint": {"sub": "8", "groups": ["sre"]}}
    with pytest.raises(SignInError, match="someone else"):
        await idp.client.identify(ATTEMPT, "code")


@pytest.mark.parametrize("answer", [Answer(500), Answer(body=b"<html>"), {}, {"keys": [1]}])
@pytest.mark.parametrize(
    "path", ["/.well-known/openid-configuration", "/token_endpoint", "/jwks_uri"]
)
async def test_a_broken_provider_is_a_refusal(idp, path, answer):
    idp.answers = {path: answer}
    with pytest.raises(SignInError):
        await idp.client.identify(ATTEMPT, "code")


def test_settings_that_cannot_work_stop_the_start():
    with pytest.raises(ValidationError, match="https://"):
        Oidc(issuer="http://idp.example.test", **SETTINGS)
    with pytest.raises(ValidationError, match="no path"):
        Settings.from_values({"public_url": "https://example.test/sentinel"})
    sign_in = {"oidc": {"issuer": "https://idp.example.test", **SETTINGS}}
    with pytest.raises(UserError, match="public_url"):
        create_app(Settings.from_values({"sign_in": sign_in}))
    spelled = Settings.from_values({"public_url": "HTTPS://Example.test:443/"})
    assert spelled.public_url == "https://example.test"
