import json
import re
import tomllib

import pytest
from jsonschema import Draft7Validator

from evalsteps import ConfigError
from evalsteps.config import read_config
from evalsteps.config.json_schema import json_schema

from helpers import ROOT, settings

EDITOR = Draft7Validator(json_schema())


def flagged(text):
    return [error.message for error in EDITOR.iter_errors(tomllib.loads(text))]


def test_the_command_prints_a_schema_that_describes_every_key(command):
    schema = json.loads(command("schema").out)
    Draft7Validator.check_schema(schema)
    tables = [schema, *schema["definitions"].values()]
    assert [key for table in tables for key, each in table["properties"].items() if "description" not in each] == []


def test_every_config_in_the_docs_fits():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    texts = [text for page in pages for text in re.findall(r"^```toml\n(.*?)^```", page.read_text(), re.S | re.M)]
    assert len(texts) > 15
    assert [found for text in texts if (found := flagged(text))] == []


@pytest.mark.parametrize(
    "text",
    [
        'extends = "base.toml"\ntrial.arm = "arm"\nmetrics.mine.better = "lower"\ndata.query = "SELECT 1"',
        'data = { id = "a", slices = ["a", ["a", "b"]], positive = true, missing = ["", -1], sheet = 2 }',
        "labels.first_due = 2026-03-01",
        'labels = { first_due = "2026-03-01", mature_after = "0d", on = ["a", "b"] }',
        'campaign = { value = "2 * fee", offer = 5, acceptance = { mean = 0.3 } }',
        'gates = [{ metric = "f1", min = 0, by = "a", versus = { a = 1 } }, { metric = "f1", versus = "naive" }]',
    ],
)
def test_what_a_file_may_say_is_not_flagged(text):
    assert flagged(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "model.treshold = 0.2",
        "model.top = 10",
        "costs.fp = true",
        'data = { time = "t", window = "30 days" }',
        'data.id = ["a", "a"]',
        'alerts = [{ url_env = "https://example.com" }]',
        "labels.first_due = 20260301",
        "gates = [{ min = 1 }]",
        'gates = [{ metric = "f1", min = 0, versus = "last" }]',
        "campaign.acceptance = { mean = 0.3, spread = 0.1 }",
        "extends = 1",
    ],
)
def test_what_is_flagged_is_refused_too(text):
    assert flagged(text)
    with pytest.raises(ConfigError):
        read_config(settings() | tomllib.loads(text))
