import re
import socket

import pytest

from .served_hermes import TASKS, refusal

TOKEN = "token-7c1e5a9d3f"
FRIEND, STRANGER = "https://chat.example.com", "https://other.example.com"
PREFLIGHT = {"access-control-request-method": "POST", "access-control-request-headers": "authorization"}


def bearer(token):
    return {"authorization": f"Bearer {token}"}


def post(hermes, text, headers):
    return hermes.http.post(TASKS, json={"input": text}, headers=headers)


def test_with_a_token_only_the_open_routes_go_without(project):
    hermes = project(server={"token": TOKEN}).start()
    assert hermes.http.get("/").status_code == 200
    opened = set()
    for path, operations in hermes.get("/openapi.json")["paths"].items():
        for method, operation in operations.items():
            response = hermes.http.request(method, re.sub("{.*}", "lab", path))
            if operation.get("security") == []:
                opened.add(path)
                assert response.status_code == 200
            else:
                assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer"), path
    assert opened == {"/healthz", "/readyz"}

    wrong = [bearer(TOKEN[:-1]), bearer(TOKEN + "0"), bearer(TOKEN.upper()), {"authorization": "Bearer"}]
    for headers in [{}, *wrong, {"authorization": TOKEN}, {"authorization": f"Basic {TOKEN}"}]:
        assert refusal(post(hermes, "refused", headers)) == (401, "unauthorized"), headers
    assert not hermes.model.requests
    assert post(hermes, "hi", {"authorization": f"bearer {TOKEN}"}).status_code == 200
    # As behind a proxy.
    assert post(hermes, "hi", {**bearer(TOKEN), "host": "agent.example.com"}).status_code == 200


@pytest.mark.parametrize(
    ("server", "arguments"),
    [
        ({}, ["--host", "0.0.0.0"]),
        ({"host": "0.0.0.0"}, []),
        ({"host": "0.0.0.0", "token": ""}, []),
        ({"host": "0.0.0.0", "token": "${UNSET_TOKEN:-}"}, []),
    ],
)
def test_without_a_token_it_will_not_listen_beyond_loopback(project, server, arguments):
    hermes = project(server=server)
    # The port is taken, so even a server that tried could not listen, and would give another reason.
    with socket.create_server(("127.0.0.1", 0)) as taken:
        hermes.launch("--port", str(taken.getsockname()[1]), *arguments)
        assert hermes.exit_code() != 0
    assert "token" in hermes.log
    assert "can't listen" not in hermes.log


def test_a_port_that_is_taken_is_reported(project):
    hermes = project()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        hermes.launch("--port", str(port))
        assert hermes.exit_code() != 0
    assert f"can't listen on 127.0.0.1:{port}" in hermes.log
    assert not hermes.children()


def test_a_foreign_host_is_refused(hermes):
    for host in ["example.com", "localhost.example.com", "127.0.0.1.example.com", "0.0.0.0", "two words"]:
        assert refusal(post(hermes, "foreign host", {"host": host})) == (403, "forbidden"), host
        assert refusal(hermes.http.get(TASKS, headers={"host": host})) == (403, "forbidden"), host
    assert not hermes.model.asked("foreign host")
    for host in ["localhost", f"LOCALHOST:{hermes.port}", f"[::1]:{hermes.port}"]:
        assert post(hermes, "hi", {"host": host}).status_code == 200


def test_a_foreign_origin_is_refused(hermes):
    for origin in [STRANGER, "null", "http://127.0.0.1:1", f"{hermes.url}.example.com"]:
        response = post(hermes, "foreign origin", {"origin": origin})
        assert refusal(response) == (403, "forbidden"), origin
        assert "access-control-allow-origin" not in response.headers
    disabling = hermes.http.post("/api/v1/plugins/lab/disable", headers={"origin": STRANGER})
    assert refusal(disabling) == (403, "forbidden")
    assert not hermes.model.asked("foreign origin")
    assert post(hermes, "hi", {"origin": hermes.url}).status_code == 200


@pytest.mark.parametrize("token", [None, TOKEN])
def test_an_allowed_origin_passes_preflight_and_reads_answers(project, token):
    hermes = project(server={"allowed_origins": [FRIEND], "token": token}).start()
    preflight = hermes.http.options(TASKS, headers={"origin": FRIEND, **PREFLIGHT})
    assert preflight.status_code == 204
    assert preflight.headers["access-control-allow-origin"] == FRIEND
    assert preflight.headers["access-control-allow-headers"] == "authorization"
    assert re.search(r"\*|POST", preflight.headers["access-control-allow-methods"])
    for text, status in [("hi", 200), (" ", 400)]:
        response = post(hermes, text, {"origin": FRIEND, **bearer(TOKEN)})
        assert (response.status_code, response.headers["access-control-allow-origin"]) == (status, FRIEND)
    assert post(hermes, "hi", {"origin": FRIEND}).status_code == (401 if token else 200)
    for origin in [STRANGER, f"{FRIEND}.example.net", FRIEND.replace("https", "http")]:
        refused = hermes.http.options(TASKS, headers={"origin": origin, **PREFLIGHT})
        assert refused.is_client_error
        assert "access-control-allow-origin" not in refused.headers


def test_a_token_is_set_and_changed_live(project):
    hermes = project().start()
    with hermes.reloading():
        hermes.edit(server={"token": TOKEN})
    assert refusal(post(hermes, "hi", {})) == (401, "unauthorized")
    with hermes.reloading():
        hermes.edit(server={"token": "another-token"})
    assert refusal(post(hermes, "hi", bearer(TOKEN))) == (401, "unauthorized")
    assert post(hermes, "hi", bearer("another-token")).status_code == 200
    with hermes.reloading():
        hermes.edit(server={"token": "${UNSET_TOKEN}"})
    assert refusal(post(hermes, "hi", {})) == (401, "unauthorized")
    assert post(hermes, "hi", bearer("another-token")).status_code == 200
