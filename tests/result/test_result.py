import dataclasses
import json
from dataclasses import replace
from pathlib import Path

import pytest

from evalsteps import Result, RunError, evaluate
from evalsteps.result import to_json
from evalsteps.result.entry import Entry
from evalsteps.result.stored import LaterFormat, open_stored

from helpers import COSTS, ROOT, binary, cells, multiclass, regression, settings, write_audit

(STORED,) = (ROOT / "tests/project/stored/format-1").iterdir()
CAMPAIGN = {"value": "fee", "offer": "0.2 * fee", "acceptance": 0.6, "budget": 900}
GATES = [{"metric": "recall", "min": 0.5, "by": "tier"}, {"metric": "f1", "versus": "champion", "worse_by_at_most": 0}]
FRESH = {
    "campaign": lambda: evaluate(settings(campaign=CAMPAIGN), binary()),
    "costs": lambda: evaluate(settings(costs=COSTS, champion={"score": "old"}, gates=GATES), binary()),
    "multiclass": lambda: evaluate(settings(task="multiclass"), multiclass()),
    "regression": lambda: evaluate(settings(task="regression"), regression()),
    "invalid": lambda: evaluate(settings(), binary().with_columns(p=7.0)),
    "error": lambda: Result.of_error("weekly", RunError("the warehouse is down")),
}


def stored(name="result.json"):
    return json.loads((STORED / name).read_text())


def opened(document):
    return open_stored(json.dumps(document).encode())


@pytest.mark.parametrize("kind", FRESH)
def test_a_stored_result_is_as_good_as_a_fresh_one(kind):
    fresh = FRESH[kind]()
    again = open_stored(to_json(fresh).encode())
    for field in dataclasses.fields(fresh):
        assert getattr(again, field.name) == getattr(fresh, field.name), field.name
    assert to_json(again) == to_json(fresh)
    assert Entry.from_json(Entry.of(fresh).to_json(123), 123) == Entry.of(again)


def test_what_the_first_release_stored_is_written_back_as_it_was():
    result = opened(stored())
    assert json.loads(to_json(result)) == stored()
    assert (result.value_of("recall"), result.gates[0].min) == (80 / 100, 0.7)


def test_fields_from_a_later_version_are_kept():
    document = stored() | {"from_a_later_version": [{"formula": "fee > 9"}]}
    document["gates"][0]["since"] = "2025-03-01"
    assert opened(document).to_dict() == document


def test_a_result_cannot_be_changed():
    document = stored()
    result = Result(document)
    for part, name in ((result, "status"), (result.gates[0], "status"), (result.metric_rows[0], "value")):
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(part, name, None)
    document["gates"].clear()
    result.to_dict()["metrics"].clear()
    assert result.to_dict() == stored()


@pytest.mark.parametrize("damage", [{"status": "fine"}, {"gates": None}, {"metrics": [{}]}, {"problems": [7]}])
def test_a_result_that_does_not_decode_is_damaged(damage):
    with pytest.raises(ValueError) as caught:
        opened(stored() | damage)
    assert not isinstance(caught.value, LaterFormat)


def test_a_result_that_lost_its_gates_is_damaged():
    with pytest.raises(ValueError, match="missing"):
        opened({key: value for key, value in stored().items() if key != "gates"})


def test_a_later_format_is_not_called_damaged():
    with pytest.raises(LaterFormat, match="format 2"):
        opened({"format": 2, "verdict": {}})


def test_an_upgrade_marks_no_settings_as_changed():
    config = write_audit(
        Path(),
        None,
        name="weekly",
        model={"score": "p", "threshold": 0.5},
        campaign={"value": 100, "offer": 20},
        gates=[{"metric": "recall", "min": 0.7}],
    )
    result = evaluate(config, cells(tp=80, fn=20, fp=10, tn=90))
    assert result.settings.digests() == stored("entry.json")["settings"]


def test_the_first_releases_entry_opens_whole():
    entry = Entry.from_json((STORED / "entry.json").read_bytes(), (STORED / "result.json").stat().st_size)
    assert entry == replace(Entry.of(opened(stored())), settings_in_any_order=None)


@pytest.mark.parametrize(
    ("title", "versus", "baseline"),
    [
        ("recall >= 0.7 where tier = a vs previous b", None, None),
        ("recall vs previous worse by at most 0.05 by tier (warn)", "previous", None),
        ("recall vs long tenure >= 0", None, "long tenure"),
        ("recall vs treat_all vs champion better by at least 0", "champion", "treat_all"),
        ("ours vs theirs", None, None),
    ],
)
def test_the_first_releases_titles_say_what_a_gate_compares_with(title, versus, baseline):
    document = stored("entry.json")
    document["gates"][0]["name"] = title
    (gate,) = Entry.from_json(json.dumps(document).encode(), document["result_bytes"]).gates
    assert (gate.versus, gate.baseline) == (versus, baseline)


def test_a_title_is_not_read_where_the_field_is_stored():
    document = stored("entry.json")
    document["gates"][0] |= {"name": "recall vs previous worse by at most 0.05", "versus": None}
    assert Entry.from_json(json.dumps(document).encode(), document["result_bytes"]).gates[0].versus is None


def test_the_first_releases_problems_get_a_summary():
    message = "p: 1 row outside 0 to 1 (row 3: '7')"
    problem = {"column": "p", "count": 1, "examples": [{"row": 3, "value": "7", "file": None}], "message": message}
    assert opened(stored() | {"problems": [problem]}).problems[0].summary == "p: 1 row outside 0 to 1"
