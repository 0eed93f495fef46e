"""A real server's traces, decoded with OpenTelemetry's own protobuf messages."""

from __future__ import annotations

import base64
import json
import socket
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import Any

import pytest
from google.protobuf import json_format
from monitored_hermes import serving, wait_for
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

TRACE, CALLER = "0123456789abcdef0123456789abcdef", "00000000000000a1"
DROPPED = 'hermes_otlp_spans_total{outcome="dropped"}'


class Receiver(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.exports: list[ExportTraceServiceRequest] = []

    def spans(self) -> list[Span]:
        return [span for export in self.exports for span in export.resource_spans[0].scope_spans[0].spans]


class Handler(BaseHTTPRequestHandler):
    server: Receiver

    def do_POST(self) -> None:
        assert self.path == "/v1/traces"
        decode = {
            "application/x-protobuf": ExportTraceServiceRequest.FromString,
            "application/json": from_json,
        }
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.exports.append(decode[self.headers["content-type"]](body))
        self.send_response(200)
        self.end_headers()


def from_json(body: bytes) -> ExportTraceServiceRequest:
    """OTLP writes ids in hex, where protobuf's parser expects base64."""

    def recode(fields: dict[str, Any]) -> dict[str, Any]:
        ids = fields.keys() & {"traceId", "spanId", "parentSpanId"}
        return fields | {key: base64.b64encode(bytes.fromhex(fields[key])).decode() for key in ids}

    return json_format.ParseDict(json.loads(body, object_hook=recode), ExportTraceServiceRequest())


def attributes(owner: Any) -> dict[str, Any]:
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in owner.attributes}


@pytest.fixture
def receiver() -> Iterator[Receiver]:
    with Receiver() as receiver:
        Thread(target=receiver.serve_forever).start()
        yield receiver
        receiver.shutdown()


@pytest.mark.parametrize("protocol", ["http/protobuf", "http/json"])
def test_a_task_joins_its_callers_trace(tmp_path: Path, receiver: Receiver, protocol: str) -> None:
    variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "OTEL_EXPORTER_OTLP_PROTOCOL": protocol}
    with serving(tmp_path, **variables) as hermes:
        task = hermes.divide(1, 0, traceparent=f"00-{TRACE}-{CALLER}-01")
        root, *calls = wait_for("the spans", receiver.spans)

    assert attributes(receiver.exports[0].resource_spans[0].resource)["service.name"] == "hermes"
    assert (root.name, root.kind) == ("invoke_agent desk", Span.SPAN_KIND_INTERNAL)
    assert (root.trace_id.hex(), root.parent_span_id.hex()) == (TRACE, CALLER)
    assert attributes(root) == {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "desk",
        "gen_ai.conversation.id": "sums",
        "gen_ai.usage.input_tokens": task["usage"]["input_tokens"],
        "gen_ai.usage.output_tokens": task["usage"]["output_tokens"],
        "hermes.task.id": task["id"],
        "hermes.handler": "chat",
    }
    for call in calls:
        assert (call.trace_id, call.parent_span_id) == (root.trace_id, root.span_id)
        assert root.start_time_unix_nano <= call.start_time_unix_nano <= call.end_time_unix_nano
        assert call.end_time_unix_nano <= root.end_time_unix_nano

    _, answer, tool = calls
    steps = {step["type"]: step for step in task["steps"]}
    assert (answer.name, answer.kind) == (f"chat {steps['reply']['model']}", Span.SPAN_KIND_CLIENT)
    assert attributes(answer) == {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": steps["reply"]["model"],
        "gen_ai.usage.input_tokens": steps["reply"]["usage"]["input_tokens"],
        "gen_ai.usage.output_tokens": steps["reply"]["usage"]["output_tokens"],
        "hermes.purpose": "chat",
    }
    assert (tool.name, tool.status.code) == ("execute_tool divide", Status.STATUS_CODE_ERROR)
    assert attributes(tool) == {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "divide",
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": steps["tool_call"]["id"],
        "error.type": "failed",
    }


def test_a_server_that_stops_sends_its_last_spans(tmp_path: Path, receiver: Receiver) -> None:
    (tmp_path / ".env").write_text(f"OTEL_EXPORTER_OTLP_ENDPOINT={receiver.url}\n")
    with serving(tmp_path) as hermes:
        task = hermes.divide(6, 3)
    root, *calls = receiver.spans()
    assert (attributes(root)["hermes.task.id"], root.parent_span_id, len(calls)) == (task["id"], b"", 3)


def test_a_dead_collector_costs_a_count_and_one_warning(tmp_path: Path) -> None:
    # The port is ours, and nothing listens on it.
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{dead.getsockname()[1]}"
        with serving(tmp_path, OTEL_EXPORTER_OTLP_ENDPOINT=url) as hermes:
            for dropped in (4, 8):
                assert hermes.divide(6, 3)["output"] == "The tool said: 2.0"
                wait_for(
                    f"{dropped} dropped spans", lambda dropped=dropped: hermes.metric(DROPPED) == dropped
                )
    assert hermes.program.log.read_text().count("spans are dropped") == 1
