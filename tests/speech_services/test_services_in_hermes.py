"""Each plugin through the real `hermes`, and the host's retries, waits and fallbacks with them."""

from __future__ import annotations

import json

import pytest
from server.served_hermes import DEADLINE
from websockets.sync.client import connect

from .clouds import KEY, SECRET, Aliyun, Iflytek, OpenAi, OpenAiVoice, Tencent
from .harness import decoded, spoken
from .local_servers import Vosk, Wyoming, WyomingVoice
from .mock import DROP, HANG, Answer


@pytest.fixture
def with_spare(keep, project):
    """A server with `cloud`, and a Vosk named `spare` to fall back on."""

    def make(kind, **settings):
        cloud, spare = keep(kind()), keep(Vosk())
        spare.text = "from the spare"
        plugins = {"cloud": cloud.block(**settings), "spare": spare.block()}
        return cloud, project(plugins, asr={"fallback": ["spare"]}).serve()

    return make


def source(result):
    return result["plugin"], result["fallback_used"]


def test_every_recogniser_serves_the_route_and_the_command(keep, project, clip):
    mocks = [keep(kind()) for kind in [OpenAi, Aliyun, Tencent, Iflytek, Vosk, Wyoming]]
    hermes = project({mock.plugin: mock.settings() for mock in mocks}).serve()
    (hermes.folder / "clip.wav").write_bytes(clip)
    for mock in mocks:
        mock.text = f"heard by {mock.plugin}"
        result = hermes.hear(clip, plugin=mock.plugin, language="en")
        assert (result["text"], *source(result)) == (mock.text, mock.plugin, False)
        assert len(mock.asked) == 1
    done = hermes.run("transcribe", "clip.wav", "--plugin", "asr-tencent")
    assert (done.returncode, done.stdout.strip()) == (0, "heard by asr-tencent"), done.stderr


def test_every_voice_serves_the_route(keep, project):
    cloud, local = keep(OpenAiVoice()), keep(WyomingVoice())
    plugins = {"wav": cloud.block(), "bare": cloud.block(output_format="pcm16"), "local": local.block()}
    hermes = project(plugins).serve()
    for name in plugins:
        pcm = decoded(hermes.say("Good **morning**.", plugin=name))
        assert len(pcm) == pytest.approx(len(spoken("Good morning.")), rel=0.02)
    assert [asked["response_format"] for asked in cloud.asked] == ["wav", "pcm"]
    assert local.asked[0]["text"] == "Good morning."


def test_a_voice_that_is_down_gives_way_to_its_fallback(keep, project):
    cloud, local = keep(OpenAiVoice()), keep(WyomingVoice())
    hermes = project({"cloud": cloud.block(), "local": local.block()}, tts={"fallback": ["local"]}).serve()
    cloud.faults += [Answer(503)] * 4
    assert decoded(hermes.say("Good morning.", plugin="cloud"))
    assert (len(cloud.times), len(local.asked)) == (4, 1)


def test_a_cloud_is_retried_three_times_and_then_the_fallback_answers(with_spare, clip):
    cloud, hermes = with_spare(Tencent)
    cloud.faults += [Answer(502), DROP, cloud.error("InternalError")]
    assert source(hermes.hear(clip, plugin="cloud")) == ("cloud", False)
    assert len(cloud.times) == 4
    cloud.faults += [Answer(503)] * 9
    result = hermes.hear(clip, plugin="cloud")
    assert (result["text"], *source(result)) == ("from the spare", "spare", True)
    assert len(cloud.times) == 8


def test_retry_after_is_waited_for(with_spare, clip):
    cloud, hermes = with_spare(OpenAi)
    cloud.faults.append(Answer(429, "", {"Retry-After": "1"}))
    assert source(hermes.hear(clip, plugin="cloud")) == ("cloud", False)
    first, second = cloud.times
    assert second - first >= 1
    cloud.faults.append(Answer(429, "", {"Retry-After": "3600"}))
    assert source(hermes.hear(clip, plugin="cloud")) == ("spare", True)


def test_a_hang_or_an_empty_balance_fails_over_with_no_retry(with_spare, clip):
    cloud, hermes = with_spare(Tencent, timeout_ms=1000)
    for count, fault in enumerate([HANG, cloud.error("FailedOperation.UserHasNoAmount")], 1):
        cloud.faults.append(fault)
        assert source(hermes.hear(clip, plugin="cloud")) == ("spare", True)
        assert len(cloud.times) == count
    assert source(hermes.hear(clip, plugin="cloud")) == ("cloud", False)


def test_plugins_of_one_cloud_share_its_rate_limit(keep, project, clip):
    ears, voice, other = keep(OpenAi()), keep(OpenAiVoice()), keep(Tencent())
    plugins = {
        "first": ears.block(rate_limit_per_minute=3),
        "second": ears.block(),
        "local": ears.block(cloud_provider=""),
        "voice": voice.block(),
        "other": other.block(),
    }
    hermes = project(plugins, asr={"fallback": ["other"]}).serve()
    hermes.say("Good morning.")
    served = [
        hermes.hear(clip, plugin=name)["plugin"] for name in ["first", "second", "second", "first", "local"]
    ]
    assert served == ["first", "second", "other", "other", "local"]
    assert len(ears.times) == 3


def test_the_caller_is_told_how_long_the_cloud_asks_to_wait(keep, project, clip):
    cloud = keep(OpenAi())
    cloud.faults.append(Answer(429, "", {"Retry-After": "3599.5"}))
    response = project({"cloud": cloud.block()}, asr={"fallback": []}).serve().post(clip)
    assert (response.status_code, response.headers["retry-after"]) == (429, "3600")


def test_a_refused_key_is_explained_and_shown_nowhere(keep, project, clip):
    aliyun, iflytek = keep(Aliyun()), keep(Iflytek())
    aliyun.revoked.update(["issued-token-0", "issued-token-1"])
    hermes = project({"a": aliyun.block(), "i": iflytek.block(api_secret="wrong-4b7d1e")}).serve()
    response = hermes.post(clip)
    assert response.is_error
    assert "40000001" in response.text
    assert "HTTP 401" in response.text
    shown = response.text + hermes.log + json.dumps(hermes.plugins())
    for secret in [KEY, SECRET, "wrong-4b7d1e", "issued-token", "YXBpX2tleT0i"]:
        assert secret not in shown


def test_missing_keys_are_named(project):
    done = project({"asr-tencent": {"endpoint": "http://127.0.0.1:9"}}).run("plugins", "show", "asr-tencent")
    assert "`plugins.asr-tencent.secret_id` is required" in done.stdout + done.stderr


def test_live_audio_gets_vosks_partial_results(keep, project):
    mock = keep(Vosk())
    hermes = project({"asr-vosk": mock.settings()}).serve()
    pcm = spoken("Turn on the light in the kitchen.")
    with connect(f"ws://{hermes.address}/api/v1/asr/stream", proxy=None) as socket:
        socket.send(pcm[:32000])
        partial = json.loads(socket.recv(DEADLINE))
        socket.send(pcm[32000:])
        socket.send(json.dumps({"type": "end"}))
        *_, final, done = (json.loads(message) for message in socket)
    assert partial["type"] == "partial"
    assert partial["text"].startswith("turn")
    assert (final["type"], final["text"], done["type"]) == ("final", mock.text, "done")
    assert len(mock.asked) == 1
