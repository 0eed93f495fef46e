"""The metrics, the dashboard and the docs, held against a real Prometheus that scrapes a real server."""

from __future__ import annotations

import json
import math
import re
import subprocess
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlencode

import pytest
from monitored_hermes import ROOT, TOKEN, Hermes, fetch, running, serving, wait_for

Query = Callable[[str], list[dict[str, Any]]]

DASHBOARD = json.loads((ROOT / "deploy/grafana-dashboard.json").read_text())
QUERIES = {
    f"{panel['id']}{target['refId']}": target["expr"]
    for panel in DASHBOARD["panels"]
    for target in panel.get("targets", [])
}


@pytest.fixture(scope="module")
def hermes(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Hermes]:
    with serving(tmp_path_factory.mktemp("hermes")) as hermes:
        hermes.divide(6, 3)
        hermes.divide(1, 0)
        yield hermes


@pytest.fixture(scope="module")
def query(hermes: Hermes, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Query]:
    """Asks a Prometheus that has seen the counters rise."""
    folder = tmp_path_factory.mktemp("prometheus")
    job = {
        "job_name": "hermes",
        "scrape_interval": "1s",
        "authorization": {"credentials": TOKEN},
        "static_configs": [{"targets": [hermes.address]}],
    }
    (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"]
    with running(["prometheus", *flags], folder, {}) as prometheus:
        address = prometheus.logged(r'msg="Listening on".* address=(127\.0\.0\.1:\d+)\s')
        prometheus.logged("(Server is ready)")

        def query(expression: str) -> list[dict[str, Any]]:
            answer = fetch(f"http://{address}/api/v1/query?{urlencode({'query': expression})}")
            return json.loads(answer)["data"]["result"]

        wait_for("the first scrape", lambda: query("sum(hermes_tasks_total) == 2"))
        hermes.divide(8, 2)
        wait_for("the next scrape", lambda: query("sum(hermes_tasks_total) == 3"))
        yield query


def test_promtool_finds_no_fault(hermes: Hermes) -> None:
    check = subprocess.run(
        ["promtool", "check", "metrics"], input=hermes.call("/metrics"), text=True, capture_output=True
    )
    assert (check.returncode, check.stdout + check.stderr) == (0, "")


def test_the_docs_list_exactly_the_metrics_that_there_are(hermes: Hermes) -> None:
    documented = re.findall(r"`(hermes_\w+)`", (ROOT / "docs/monitoring.md").read_text())
    assert set(documented) == set(re.findall(r"^# TYPE (\w+)", hermes.call("/metrics"), re.MULTILINE))


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("up", 1),
        ('hermes_tasks_total{agent="desk", outcome="ok"}', 3),
        ('hermes_model_calls_total{purpose="chat", outcome="ok"}', 6),
        ('hermes_tool_calls_total{tool="divide", outcome="ok"}', 2),
        ('hermes_tool_calls_total{tool="divide", outcome="failed"}', 1),
        ('hermes_plugin_calls_total{plugin="rule-model", purpose="model", outcome="ok"}', 6),
        ('hermes_plugin_active{plugin="rule-model"}', 1),
        ('hermes_http_requests_total{method="POST", route="/api/v1/tasks", status="200"}', 3),
    ],
)
def test_prometheus_has_what_happened(query: Query, expression: str, value: int) -> None:
    assert [float(series["value"][1]) for series in query(expression)] == [value]


@pytest.mark.parametrize("expression", QUERIES.values(), ids=QUERIES.keys())
def test_a_query_of_the_dashboard_has_data(query: Query, expression: str) -> None:
    found = query(expression.replace("$__rate_interval", "5m").replace("$instance", ".+"))
    assert found
    assert all(math.isfinite(float(series["value"][1])) for series in found)
    # Grouping by a label that doesn't exist is no error to Prometheus.
    groups = re.findall(r"by \(([^)]*)\)", expression)
    labels = {label for group in groups for label in group.split(", ")} - {"le"}
    assert all(labels <= series["metric"].keys() for series in found)


def test_the_dashboard_finds_the_server(hermes: Hermes, query: Query) -> None:
    (variable,) = (variable for variable in DASHBOARD["templating"]["list"] if variable["type"] == "query")
    metric, label = re.findall(r"label_values\((\w+), (\w+)\)", variable["query"])[0]
    assert [series["metric"][label] for series in query(metric)] == [hermes.address]
