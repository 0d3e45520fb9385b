"""A verdict is a short line, and its figures never seem to be on the other side of a limit."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalsteps import evaluate
from evalsteps.support.digits import Digits, as_stated

from helpers import COSTS, binary, cells, judged, settings, write_audit


def number(text):
    return float(re.sub("[,%]", "", text))


@given(
    st.sampled_from(["number", "share", "money", "count"]),
    st.floats(1e-4, 1e7).map(lambda limit: float(f"{limit:.4g}")),
    st.floats(1e-9, 1.0),
    st.sampled_from([-1, 1]),
    st.floats(0, 2),
)
def test_a_figure_keeps_its_side_of_the_limit(unit, limit, gap, side, width):
    value = limit * (1 + side * gap)
    interval = (value - width * limit, value + width * limit) if width > 1e-6 else ()
    digits = Digits.of(unit, value, interval, limits=[limit], rounding=1e-11 * limit)
    for each in (value, *interval):
        if abs(each - limit) > 1e-10 * limit:
            shown = number(digits.show(each)) - number(as_stated(limit, unit))
            assert shown != 0 and (shown > 0) == (each > limit)


@pytest.mark.parametrize(
    ("gate", "line"),
    [
        ({"min": 0.7}, "which meets the minimum of 0.7. 100 labelled rows. About 350 rows would make sure."),
        ({"min": 0.7, "judge": "pessimistic"}, "not surely above the minimum of 0.7."),
        ({"min": 0.8, "judge": "optimistic"}, "not surely below the minimum of 0.8."),
        ({"max": 0.5}, "above the maximum of 0.5. 100 labelled rows."),
    ],
)
def test_a_line_leads_with_the_figure_and_says_why_it_is_judged_so(gate, line):
    (entry,) = judged(cells(tp=75, fn=25), gates=[{"metric": "recall", **gate}])["gates"]
    opening = "recall is 0.750 (0.657 to 0.825), "  # Wilson's interval for 75 of 100
    assert entry["message"].startswith(opening + line)


def test_no_line_is_longer_than_thirty_words():
    others = [{"versus": each, "worse_by_at_most": 0.001} for each in ("champion", "naive", "reference", "best")]
    gates = [
        {"metric": metric, "by": "tier", "judge": judge, **limit}
        for metric in ("roc_auc", "savings_amount")
        for judge in ("estimate", "pessimistic", "optimistic")
        for limit in ({"min": 0.8}, *others)
    ]
    config = settings(costs=COSTS | {"currency": "USD"}, champion={"score": "old"}, gates=gates)
    result = evaluate(config, binary(900), reference=binary(900, seed=1))
    assert max(len(each.message.split()) for each in result.gates) <= 30


def test_a_caveat_is_said_once_a_run(command):
    rows = binary(3000)
    rows = rows.with_columns(y=rows["y"].set((rows["p"] < 0.5) & (rows["id"] % 5 > 0), None))
    gates = [{"metric": metric, "min": 0.1} for metric in ("recall", "roc_auc")]
    path = write_audit(Path(), rows, {"min_label_coverage": 0.1}, gates=gates)
    result, shown = evaluate(path), command("check", path, "--out", "out").out
    (doubt,) = (note.message for note in result.notes if note.is_doubt)
    pages = [shown, result.reason, Path("out/summary.md").read_text(), Path("out/report.html").read_text()]
    assert [page.count("To judge despite that") for page in pages] == [1] * 4
    assert shown.count(doubt) == 1 and shown.count("in doubt: selective_labels") == 2
