"""Who gets a request, and what follows a failure."""

import threading
from collections import Counter
from contextlib import contextmanager

import pytest
from server.served_hermes import DEADLINE, meanwhile, refusal, wait_for

from .harness import SECOND, as_wav, samples, spoken

SPARE = {"spare": {"use": "ear", "weight": 1e-9}}


@contextmanager
def steady_load(hermes):
    """Gives the answers so far. Each request must succeed."""
    over, answers = threading.Event(), []

    def keep_asking():
        while not over.is_set():
            answers.append(hermes.hear(spoken("Stop.")))

    clients = [meanwhile(keep_asking) for _ in range(3)]
    try:
        yield answers
    finally:
        over.set()
        for client in clients:
            client.result(DEADLINE)


def test_weights_split_the_requests(project):
    hermes = project("ear", plugins={"ear": {"weight": 9}, "canary": {"use": "ear"}}).ready()
    shares = Counter(hermes.hear(spoken("Stop."))["plugin"] for _ in range(200))
    # Twenty are expected. Chance passes these bounds once in ten million runs.
    assert 1 <= shares["canary"] <= 46


def test_a_weight_of_zero_moves_the_traffic_and_ends_the_fallback(project):
    hermes = project("ear", asr={"fallback": ["ear"]}, plugins={"other": {"use": "ear"}}).ready()
    with steady_load(hermes) as answers:
        wait_for("both to serve", lambda: len({answer["plugin"] for answer in answers}) == 2)
        hermes.weigh("ear", 0)
        mark = len(answers) + 3
        wait_for("more answers", lambda: len(answers) > mark + 30)
    assert {answer["plugin"] for answer in answers[mark + 10 :]} == {"other"}
    before = len(hermes.calls("ear"))
    hermes.order("other", "raise")
    assert refusal(hermes.send()) == (502, "failed")
    assert refusal(hermes.send(plugin="ear")) == (503, "unavailable")
    assert len(hermes.calls("ear")) == before


def test_a_long_request_finishes_on_a_plugin_that_is_taken_out(project):
    hermes = project("ear", plugins={"ear": {"max_audio_seconds": 5}}).ready()
    hermes.order("ear", "hold")
    long = meanwhile(hermes.hear, as_wav((samples(spoken()) + bytes(SECOND)) * 3))
    wait_for("the first piece", lambda: hermes.calls("ear"))
    hermes.weigh("ear", 0)
    assert "weight of ear is 0" in hermes.send().json()["message"]
    hermes.order("ear", None)
    assert long.result(DEADLINE)["text"] == "ear heard ear heard ear heard"


@pytest.mark.parametrize("fault", ["die", "hang", "raise", "down", "throttle"])
def test_a_recogniser_that_fails_loses_no_request(project, fault):
    hermes = project("ear", plugins={"ear": {"timeout_ms": 400}, **SPARE}).ready()
    hermes.order("ear", fault)
    answers = [answer.result(DEADLINE) for answer in [meanwhile(hermes.hear) for _ in range(6)]]
    assert {answer["plugin"] for answer in answers} == {"spare"}
    assert any(answer["fallback_used"] for answer in answers)


def test_the_only_recogniser_gets_a_second_try_after_it_dies(project):
    hermes = project("ear").ready()
    hermes.order("ear", "die once")
    assert hermes.hear()["text"] == "ear heard"
    hermes.order("ear", "die")
    assert refusal(hermes.send()) == (502, "crashed")


def test_fallbacks_go_in_order_and_the_error_has_every_reason(project):
    small = {"use": "ear", "weight": 1e-9}
    plugins = {"ear": {"api_key": "ear-key-71c9e04b"}, "a": small, "b": small, "c": small}
    hermes = project("ear", asr={"fallback": ["c", "B"]}, plugins=plugins).ready()
    for failing, stepping_in in [("ear", "c"), ("c", "b"), ("b", "a")]:
        hermes.order(failing, "down" if failing == "ear" else "raise")
        assert hermes.hear()["plugin"] == stepping_in
    message = hermes.send(plugin="ear").json()["message"]
    assert message.startswith("ear: ")
    assert message.count("the model is confused") == 2
    assert "ear-key-71c9e04b" not in message + hermes.log

    with hermes.reloading():
        hermes.edit(asr={"on_failure": "empty"})
    heard = hermes.hear(plugin="ear")
    assert (heard["text"], heard["confidence"], heard["fallback_used"]) == ("", 0.0, True)
    assert refusal(hermes.send(b"")) == (400, "input")


def test_a_cloud_is_retried_and_waited_for_until_its_breaker_opens(project):
    hermes = project("ear", plugins={"ear": {"cloud_provider": "acme"}, **SPARE}).ready()
    hermes.order("ear", "throttle once")
    assert hermes.hear()["plugin"] == "ear"
    first, second = hermes.calls("ear")
    assert second["at"] - first["at"] >= 1
    hermes.order("ear", "down")
    for calls in (2 + 4, 2 + 5, 2 + 5):
        assert hermes.hear()["plugin"] == "spare"
        assert len(hermes.calls("ear")) == calls
    assert hermes.get("/api/v1/plugins/ear")["breaker_open"]


def test_plugins_of_one_cloud_share_its_rate_limit(project):
    plugins = {
        "ear": {"cloud_provider": "acme", "rate_limit_per_minute": 3},
        "twin": {"use": "ear", "cloud_provider": "Acme"},
        **SPARE,
    }
    hermes = project("ear", plugins=plugins).ready()
    assert [hermes.hear()["plugin"] == "spare" for _ in range(5)] == [False] * 3 + [True] * 2
    hermes.weigh("spare", 0)
    assert refusal(hermes.send()) == (429, "rate_limited")


def test_settings_and_the_plugin_behind_a_name_change_under_load(project):
    hermes = project(
        "ear", "counter", plugins={"ear": False, "counter": False, "main": {"use": "ear"}}
    ).ready()
    with steady_load(hermes) as answers:
        for change, text in [({}, "main heard"), ({"says": "new"}, "new"), ({"use": "counter"}, "whole")]:
            hermes.edit(plugins={"main": change})
            wait_for(text, lambda text=text: answers and answers[-1]["text"].startswith(text))
    assert {answer["plugin"] for answer in answers} == {"main"}


def test_a_broken_recogniser_is_reported_and_not_replaced(project):
    plugins = {"ear": {"resource_requirements": {"ram_mb": 10**9}}, "cloud": {"use": "asr-tencnt"}}
    hermes = project("ear", plugins=plugins).ready()
    answer = hermes.send()
    assert refusal(answer) == (503, "unavailable")
    assert "ram_mb" in answer.json()["message"]
    assert "asr-tencnt" in answer.json()["message"]
    assert "asr-tencent" in hermes.get("/api/v1/plugins/cloud")["error"]
    assert len(hermes.get("/api/v1/plugins")) == 2


def test_missed_latency_targets_are_counted(project):
    hermes = project("ear", "mouth", plugins={"slow": {"use": "ear", "slo_p95_ms": 0}}).ready()
    targets = {plugin["name"]: plugin["slo_p95_ms"] for plugin in hermes.get("/api/v1/plugins")}
    assert targets == {"ear": 2000, "mouth": 1500, "slow": 0}
    hermes.hear(plugin="slow")
    assert 'hermes_plugin_target_misses_total{plugin="slow"} 1' in hermes.http.get("/metrics").text


def test_an_agent_sends_no_audio_to_a_plugin_that_it_switches_off(project):
    hermes = project("ear", plugins={"cloud": {"use": "ear", "weight": 1000}})
    hermes.write("agents/private.yaml", "plugins: {cloud: false}")
    hermes.ready()
    assert hermes.hear(agent="private")["plugin"] == "ear"
    hermes.order("ear", "raise")
    assert refusal(hermes.send(agent="private")) == (502, "failed")
    assert refusal(hermes.send(agent="private", plugin="cloud"))[0] == 400
    assert not hermes.calls("cloud")


def test_a_long_request_waits_out_throttling(project):
    hermes = project("ear", plugins={"ear": {"max_audio_seconds": 5}}).ready()
    hermes.order("ear", "hold")
    long = meanwhile(hermes.hear, as_wav((samples(spoken()) + bytes(SECOND)) * 2))
    wait_for("the first piece", lambda: hermes.calls("ear"))
    hermes.order("ear", "throttle")
    wait_for("a third refusal", lambda: len(hermes.calls("ear")) >= 4)
    hermes.order("ear", None)
    assert long.result(DEADLINE)["text"] == "ear heard ear heard"


def test_a_long_request_moves_to_a_successor_that_takes_shorter_pieces(project):
    hermes = project("ear", plugins={"ear": {"max_audio_seconds": 5}}).ready()
    hermes.order("ear", "hold")
    long = meanwhile(hermes.hear, as_wav((samples(spoken()) + bytes(SECOND)) * 2))
    wait_for("the first piece", lambda: hermes.calls("ear"))
    hermes.edit(plugins={"ear": {"enabled": False}, "new": {"use": "ear", "max_audio_seconds": 2}})
    wait_for(
        "the change", lambda: [p["status"] for p in hermes.get("/api/v1/plugins")] == ["INACTIVE", "ACTIVE"]
    )
    hermes.order("ear", None)
    assert long.result(DEADLINE)["text"].startswith("ear heard new heard new heard")


def test_nothing_waits_for_a_plugin_that_it_has_no_use_for(project):
    hermes = project(
        "ear", plugins={"slow": {"use": "ear", "starts_after": 600, "startup_timeout_ms": 600_000}}
    )
    hermes.start().order("ear", "raise")
    assert refusal(hermes.send(plugin="ear")) == (502, "failed")
    assert hermes.send(b"no audio at all").status_code == 415
    with hermes.socket("plugin=slow") as socket:
        assert socket.ping().wait(DEADLINE)


def test_a_weight_that_the_config_has_overruled_stays_so_when_the_edit_is_undone(project):
    hermes = project("ear", plugins={"ear": {"weight": 9}}).ready()
    hermes.weigh("ear", 0)
    for weight in (5, 9):
        with hermes.reloading():
            hermes.edit(plugins={"ear": {"weight": weight}})
        wait_for("the weight", lambda wanted=weight: hermes.get("/api/v1/plugins/ear")["weight"] == wanted)
