"""What can be checked of the deployment's files without running the system."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from local import StackError
from local.install import CHECKOUT, run
from local.prometheus import JOBS, RULES


def read_yaml(path):
    return yaml.safe_load((CHECKOUT / path).read_text())


def mounted(service, path):
    """The file of the checkout that a container sees at `path`."""
    (volume,) = (volume for volume in service["volumes"] if Path(path).is_relative_to(volume["target"]))
    return Path(volume["source"], Path(path).relative_to(volume["target"]))


def test_ports_are_published_on_loopback_only(compose):
    assert {port["host_ip"] for service in compose.values() for port in service.get("ports", [])} == {
        "127.0.0.1"
    }


def test_every_service_has_a_health_check_and_a_volume(compose):
    assert set(compose) == {"kafka", "redis", *JOBS, "api", "prometheus", "grafana"}
    for service in compose.values():
        assert service["healthcheck"]["test"]
        assert "volume" in {volume["type"] for volume in service["volumes"]}


@pytest.mark.parametrize("name", ["CLUSTKNN_SCALE", "CLUSTKNN_API_TOKEN", "GRAFANA_PASSWORD"])
def test_the_scale_and_the_secrets_have_no_default(read_compose, name):
    with pytest.raises(StackError, match=f"{name} is missing a value: set it in .env"):
        read_compose(**{name: ""})


def test_prometheus_finds_each_service_by_name_on_the_port_that_it_serves(compose, tool):
    file = mounted(compose["prometheus"], "/etc/prometheus/prometheus.yml")
    assert "2 rule files found" in run(tool("promtool"), "check", "config", file)
    scraped = {job["job_name"]: job["dns_sd_configs"][0] for job in read_yaml(file)["scrape_configs"]}
    for job in JOBS:
        found = scraped[f"clustknn-{job}"]
        assert found["names"] == [job]
        assert compose[job]["healthcheck"]["test"][-1].endswith(f":{found['port']}/metrics")
        assert "ports" not in compose[job], "a published port would rule out a second replica"


def test_grafana_is_given_the_dashboard_and_prometheus(compose):
    grafana = compose["grafana"]
    (provider,) = read_yaml(mounted(grafana, "/etc/grafana/provisioning/dashboards/clustknn.yml"))[
        "providers"
    ]
    home = mounted(grafana, grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert list(mounted(grafana, provider["options"]["path"]).iterdir()) == [home]
    (source,) = read_yaml(mounted(grafana, "/etc/grafana/provisioning/datasources/prometheus.yml"))[
        "datasources"
    ]
    assert source["url"] == f"http://prometheus:{compose['prometheus']['ports'][0]['target']}"


def test_the_dashboard_passes_the_schema(dashboard, shared_data):
    jsonschema.validate(dashboard, json.loads(shared_data("grafana/dashboard.schema.json").read_text()))


def test_the_rules_pass_their_promtool_tests(tool):
    assert "SUCCESS" in run(tool("promtool"), "test", "rules", RULES.with_name("rules.test.yml"))


@pytest.mark.parametrize(
    "rule", read_yaml(RULES / "alerts.yml")["groups"][0]["rules"], ids=lambda r: r["alert"]
)
def test_each_alert_is_seen_to_fire_and_says_what_to_do(rule):
    assert f'{{alertname="{rule["alert"]}"' in RULES.with_name("rules.test.yml").read_text()
    row = f"| `{rule['alert']}` |"
    (documented,) = (
        line for line in (CHECKOUT / "docs/monitoring.md").read_text().splitlines() if row in line
    )
    assert rule["annotations"]["action"] in documented
