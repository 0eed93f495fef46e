import json

import pytest

from .served_hermes import DEADLINE, meanwhile, refusal, wait_for

LAB = "/api/v1/plugins/lab"


def order(hermes, verb):
    return hermes.http.post(f"{LAB}/{verb}").raise_for_status().json()


def weigh(hermes, weight):
    return hermes.http.patch(LAB, json={"weight": weight}).raise_for_status().json()


def is_offered(hermes):
    hermes.run("which tools")
    return "greet" in hermes.heard("which tools").tools


def test_a_plugin_shows_its_calls_latencies_and_log(hermes):
    hermes.call("context")
    hermes.call("confess")
    [listed] = hermes.get("/api/v1/plugins")
    assert (listed["name"], listed["version"], listed["status"]) == ("lab", "1.0.0", "ACTIVE")
    assert (listed["weight"], listed["slo_p95_ms"]) == (1, 60000)
    assert listed["calls"] >= 2
    assert listed["p95_ms"] > 0
    shown = hermes.get(LAB)
    assert {call["ok"] for call in shown["latencies"]} == {True, False}
    assert any("asked for the context" in record["message"] for record in shown["logs"])


def test_wrong_orders_are_refused(hermes):
    for verb in ["reload", "enable", "disable"]:
        assert refusal(hermes.http.post(f"/api/v1/plugins/nothing/{verb}")) == (404, "not_found")
    for change in [{"weight": -1}, {"weight": "0"}, {"weight": 1e300}, {}, {"weight": 0, "enabled": False}]:
        assert refusal(hermes.http.patch(LAB, json=change)) == (400, "input"), change
    assert hermes.get(LAB)["weight"] == 1


def test_a_reload_answers_once_the_new_process_serves(hermes):
    old = json.loads(hermes.call("context"))["pid"]
    assert order(hermes, "reload")["status"] == "ACTIVE"
    assert json.loads(hermes.call("context"))["pid"] != old
    wait_for("the old process to end", lambda: old not in hermes.children())


@pytest.mark.parametrize("change", ["reload", "disable", "weight 0"])
def test_a_call_under_way_finishes(project, change):
    hermes = project().start()
    call = meanwhile(hermes.call, "wait", name="call")
    wait_for("the call", (hermes.folder / "call.began").exists)
    weigh(hermes, 0) if change == "weight 0" else order(hermes, change)
    assert is_offered(hermes) == (change == "reload")
    (hermes.folder / "call.go").touch()
    assert call.result(DEADLINE) == "waited"


def test_orders_last_across_a_restart(project):
    hermes = project().start()
    assert order(hermes, "disable")["status"] != "ACTIVE"
    hermes.restart()
    assert not is_offered(hermes)
    assert order(hermes, "enable")["status"] == "ACTIVE"
    assert is_offered(hermes)
    assert weigh(hermes, 0)["weight"] == 0
    hermes.restart()
    assert hermes.get(LAB)["weight"] == 0
    assert hermes.call("greet") != "Hello"
    assert weigh(hermes, 2.5)["weight"] == 2.5
    assert hermes.call("greet") == "Hello"


def test_a_broken_plugin_says_why_and_turns_active_once_mended(project):
    hermes = project()
    hermes.rewrite("plugins/lab/plugin.py", "import time", "import tiem")
    broken = hermes.start().get(LAB)
    assert broken["status"] == "INACTIVE"
    assert "tiem" in json.dumps(broken["error"])
    assert order(hermes, "reload")["status"] == "INACTIVE"
    assert hermes.call("add", a=1, b=1) == "2"
    hermes.rewrite("plugins/lab/plugin.py", "import tiem", "import time")
    wait_for("the plugin", lambda: hermes.get(LAB)["status"] == "ACTIVE")
    assert hermes.call("greet") == "Hello"
