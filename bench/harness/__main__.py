from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

from . import (
    baseline,
    builtin_tokens,
    clips,
    cluster,
    cold,
    device_scale,
    device_voice,
    install,
    long_session,
    machine,
    plugin_call,
    plugin_start,
    prompt,
    reload,
    retrieval,
    search,
    server_idle,
    server_latency,
    server_memory,
    server_streams,
    server_throughput,
    speech_clips,
    speech_commands,
    speech_long,
    speech_voices,
    table,
    warm,
)
from .track import Track

AGENT_BENCHMARKS = {
    "cold": cold.without_tool,
    "cold-tool": cold.with_tool,
    "warm": warm.measure,
    "long-session": long_session.measure,
    "prompt": prompt.measure,
}
PLUGIN_BENCHMARKS = {
    "plugin-call": plugin_call.measure,
    "reload": reload.measure,
    "plugin-start": plugin_start.measure,
    "baseline": baseline.measure,
}
SERVER_BENCHMARKS = {
    "server-throughput": server_throughput.measure,
    "server-latency": server_latency.measure,
    "server-idle": server_idle.measure,
    "server-streams": server_streams.measure,
    "server-memory": server_memory.measure,
    "device-scale": device_scale.measure,
    "device-prompt": device_scale.prompt,
    "device-voice": device_voice.measure,
}
SPEECH_BENCHMARKS = {
    "speech-clips": speech_clips.measure,
    "speech-long": speech_long.speed,
    "speech-memory": speech_long.memory,
    "speech-commands": speech_commands.measure,
    "speech-voices": speech_voices.measure,
}
BUILTIN_BENCHMARKS = {
    "builtin-tokens": builtin_tokens.measure,
    "search": search.measure,
    "retrieval": retrieval.measure,
}
CLUSTER_BENCHMARKS = {
    "cluster-scale": cluster.scale,
    "cluster-hop": cluster.hop,
    "cluster-costs": cluster.costs,
}
BENCHMARKS = {
    **AGENT_BENCHMARKS,
    **PLUGIN_BENCHMARKS,
    **SERVER_BENCHMARKS,
    **BUILTIN_BENCHMARKS,
    **CLUSTER_BENCHMARKS,
    **SPEECH_BENCHMARKS,
}
COLUMNS = {
    **dict.fromkeys(AGENT_BENCHMARKS, table.CONTENDERS),
    **dict.fromkeys(PLUGIN_BENCHMARKS, table.PLUGIN_CONTENDERS),
    **dict.fromkeys(SERVER_BENCHMARKS, table.SERVER_CONTENDERS),
    **dict.fromkeys(BUILTIN_BENCHMARKS, table.BUILTIN_CONTENDERS),
    **dict.fromkeys(CLUSTER_BENCHMARKS, ("Hermes",)),
    "retrieval": table.RETRIEVAL_CONTENDERS,
    **dict.fromkeys(SPEECH_BENCHMARKS, table.SPEECH_CONTENDERS),
}


def main() -> None:
    options = read_options()
    recordings = clips.read(options.clips) if options.clips else []
    if set(options.only).difference(SPEECH_BENCHMARKS, BUILTIN_BENCHMARKS):
        install.install()
    if set(options.only).intersection(BUILTIN_BENCHMARKS):
        install.install_builtins()
    if "retrieval" in options.only and not options.hermes:
        install.build_engines("llama")
    if set(options.only).intersection(SPEECH_BENCHMARKS):
        install.install_speech()
        if not options.hermes:
            install.build_engines("whisper", "piper")
    hermes = options.hermes or install.build_hermes()
    if "plugin-call" in options.only and not options.hermes:
        install.build_call_driver()
    tables: dict[tuple[str, ...], list[table.Row]] = {}
    # Not in /tmp, which may be in memory, where a database's writes are free.
    with tempfile.TemporaryDirectory(prefix="run-", dir=install.TOOLS) as scratch:
        track = Track(Path(scratch), hermes, options.baseline, recordings, options.xquad)
        for name in options.only:
            print(f"Measuring {name}", file=sys.stderr)
            tables.setdefault(COLUMNS[name], []).extend(BENCHMARKS[name](track))
    print(
        *(table.markdown(rows, columns) for columns, rows in tables.items()),
        machine.describe(hermes),
        sep="\n\n",
    )


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("bench/run", description="Measure Hermes beside other agents.")
    parser.add_argument("--only", action="append", choices=BENCHMARKS, help="run only this; may be repeated")
    parser.add_argument("--hermes", type=file, metavar="PATH", help="measure this executable; build nothing")
    parser.add_argument("--baseline", type=file, metavar="PATH", help="an older Hermes, for `baseline`")
    parser.add_argument("--clips", type=file, metavar="MANIFEST", help="recordings, for `speech-*`")
    parser.add_argument("--xquad", type=folder, metavar="FOLDER", help="XQuAD's files, for `retrieval`")
    options = parser.parse_args()
    if not options.xquad and "retrieval" in (options.only or ()):
        parser.error("retrieval needs --xquad FOLDER")
    if not options.xquad and not options.only:
        print("Retrieval is left out: it needs --xquad FOLDER", file=sys.stderr)
    if not options.clips and set(options.only or ()).intersection(SPEECH_BENCHMARKS):
        parser.error("the speech benchmarks need --clips MANIFEST")
    if not options.clips and not options.only:
        print("Speech is left out: it needs --clips MANIFEST", file=sys.stderr)
    options.only = options.only or [
        name
        for name in BENCHMARKS
        if (options.clips or name not in SPEECH_BENCHMARKS) and (options.xquad or name != "retrieval")
    ]
    if options.hermes and "plugin-call" in options.only:
        driver = install.call_driver(options.hermes)
        if not driver.is_file():
            parser.error(f"plugin-call needs {driver}: build the example `plugin_call` in that profile")
    return options


def file(typed: str) -> Path:
    if not Path(typed).is_file():
        raise argparse.ArgumentTypeError(f"{typed} is not a file")
    return Path(typed).resolve()


def folder(typed: str) -> Path:
    if not Path(typed).is_dir():
        raise argparse.ArgumentTypeError(f"{typed} is not a folder")
    return Path(typed).resolve()


if __name__ == "__main__":
    main()
