"""The examples in the manual, taken from its pages and run in order.

Each `python` and `sh` block is run. A `text` block after it is what it must print, and a `json` block is the
shape of what it must print. Only the servers' addresses, the topic and the namespace are changed.
"""

import json
import os
import re
import subprocess
import sysconfig

import pytest

from clustknn import limits
from clustknn.errors import REASONS
from local import program
from local.install import CHECKOUT

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def page(name):
    return (CHECKOUT / "docs" / name).read_text(encoding="utf-8")


def shape(value):
    """The fields of a JSON value, and the kind of each."""
    if isinstance(value, dict):
        numbers = all(isinstance(each, float) for each in value.values())
        return "numbers by name" if numbers else {name: shape(each) for name, each in value.items()}
    if isinstance(value, list):
        return [shape(each) for each in value[:1]]
    return "number" if type(value) in (int, float) else type(value).__name__


@pytest.fixture
def run(pipeline, api, tmp_path, monkeypatch, capsys):
    """Runs one block, and returns what it printed."""
    settings, variables = pipeline.settings, {}
    here = {
        r"127\.0\.0\.1:9092": settings.kafka_bootstrap,
        r"redis://127\.0\.0\.1:6379/0": settings.redis_url.get_secret_value(),
        r"127\.0\.0\.1:8080": api.base_url.netloc.decode(),
        r'(?<=-t )ratings|(?<=send\(")ratings': settings.topic,
        r"clustknn(?=:recs|:trending)": settings.namespace,
    }
    folders = [sysconfig.get_path("scripts"), *(program(n).parent for n in ("kcat", "curl", "redis-cli"))]
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    environment = pipeline.environment() | {"PATH": path, "no_proxy": "*"}
    monkeypatch.chdir(tmp_path)

    def run_block(language, code):
        addresses = set(re.findall(r"(?:localhost|[\d.]{7,}):\d+", code))
        for usual, ours in here.items():
            code = re.sub(usual, ours, code)
        assert not any(re.search(rf"{address}\b", code) for address in addresses), "not a server of this test"
        if language == "python":
            exec(code, variables)
            return capsys.readouterr().out
        command = ["bash", "-e", "-o", "pipefail", "-c", code]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, code + done.stderr
        return done.stdout

    return run_block


@pytest.mark.parametrize("name", ["events.md", "catalogue.md", "api.md", "python.md"])
def test_the_examples_run_and_print_what_the_page_shows(name, run, pipeline):
    printed, compared = None, 0
    for language, code in BLOCK.findall(page(name)):
        if language in ("python", "sh"):
            printed = run(language, code)
            if re.search("kcat -P|producer|clustknn send", code):
                pipeline.settle()
            continue
        compared += 1
        if language == "json":
            assert shape(json.loads(printed)) == shape(json.loads(code))
        else:
            assert (language, printed) == ("text", code)
    assert compared


def test_the_reference_has_every_limit_reason_and_header(pipeline):
    text = page("events.md")
    stated = [int(number.replace(",", "")) for number in re.findall(r"\| ([\d,]+) \|$", text, re.MULTILINE)]
    assert stated == [value for name, value in vars(limits).items() if name.isupper()]
    assert tuple(re.findall(r"`(\w+)`", re.search(r"\| `reason` \|(.*)", text)[1])) == REASONS

    pipeline.produce('{"user_id": "ann", "item_id": "up", "rating": 11}')
    pipeline.settle()
    headers = re.findall(
        r"^\| `(\w+)`", text[text.index("| Header") : text.index("## Reading")], re.MULTILINE
    )
    assert headers == [name for name, _ in pipeline.dead_letters()[-1].headers()]
