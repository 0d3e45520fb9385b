"""The sentences on money that follow a report's first screen. An amount has one sign wherever it stands."""

from evalsteps.reports.drawing.labels import few_words
from evalsteps.reports.drawing.numbers import with_interval
from evalsteps.reports.sections import terms, trial
from evalsteps.reports.sections.estimates import expected_saving
from evalsteps.reports.sections.request import request_sentences
from evalsteps.result import BaseResult, leading
from evalsteps.result.rows import BaselineRow, MetricRow
from evalsteps.support.words import counted, figure


def sentences(result: BaseResult) -> list[str]:
    """The sentences on money; none where nothing is priced."""
    if result.trial:  # what was measured comes before any projection
        stated = [terms.assumptions(result)] if result.settings.campaign and not result.trial.outcome else []
        return [*trial.sentences(result), *terms.basis(result), *stated, *expected_saving(result)]
    if result.money.outlook:
        return [*request_sentences(result), terms.assumptions(result)]
    projected = result.overall().get(leading.SAVINGS_AMOUNT)
    if projected is None or projected.value is None:
        return expected_saving(result)
    found = _projection(result, projected)
    measured = result.overall().get(leading.MEASURED_SAVINGS_AMOUNT)
    if measured is not None and measured.value is not None:  # of a stored run, which has no section on its trial
        amount = with_interval(measured, "money", result.currency).text
        found.append(f"Measured against its control group, treating all whom it targets has a net gain of {amount}.")
    return found + expected_saving(result)


def projected_saving(result: BaseResult) -> str:
    """A clause of at most 19 words, or "" where nothing is priced."""
    saved = result.overall().get(leading.SAVINGS_AMOUNT)
    if saved is None or saved.value is None:
        return ""
    amount = with_interval(saved, "money", few_words(result.currency, 1)).text
    what = "the model's projected gain over" if result.settings.campaign else "the projected saving against"
    return f"{what} {cheapest_baseline(result)} is {amount}{', but in doubt' if saved.doubts else ''}"


def cheapest_baseline(result: BaseResult) -> str:
    return _name_of(_cheapest(result))


def _cheapest(result: BaseResult) -> BaselineRow:
    return next(row for row in result.baselines if row.naive and not row.slice)


def _name_of(baseline: BaselineRow) -> str:
    return terms.BASELINES.get(baseline.name, f"“{few_words(baseline.name, 4)}”")


def _projection(result: BaseResult, saved: MetricRow) -> list[str]:
    rows = result.value_of(leading.ROWS) or 0
    campaign, cheapest = result.settings.campaign, _cheapest(result)
    amount = with_interval(saved, "money", result.currency).text
    against = f"{_name_of(cheapest)}, the cheapest way to do without it"
    found = [_who_is_treated(result, rows), *request_sentences(result)]
    if campaign is None:
        found.append(f"Against {against}, its projected saving is {amount}.")
        if (share := result.value_of(leading.SAVINGS_SHARE)) is not None:
            found.append(f"That is {figure(share, 'share')} of the cost.")
    else:
        found.append(f"The model adds {amount} to {against}.")
    if (cheapest.affordable_share or 1) < 1:
        found.append(f"The budget lets that reach {figure(cheapest.affordable_share, 'share')} of its customers.")
    if saved.low is not None and saved.high is not None and saved.low < 0 < saved.high:
        found.append("It is too close to tell from no difference.")
    has_control_group = campaign is not None and campaign.treated
    if saved.rows < rows and not has_control_group:
        found.append(f"The amounts cover the {saved.rows:,} whose outcome is known.")
    found.append(terms.assumptions(result))
    if result.money.break_even_acceptance is not None:
        found.append(_break_even(result.money.break_even_acceptance))
    return found


def _who_is_treated(result: BaseResult, rows: float) -> str:
    if result.settings.task == "regression":
        return f"The model predicts {counted(rows, 'row')}."
    choices = result.money.offers or (result.money.policies or ())[:1]
    if not choices:
        return f"The model decides on {counted(rows, 'row')}."
    if result.settings.has_weights:
        everyone = f"the customers that {counted(rows, 'weighted row')} stand for"
    else:
        everyone = counted(rows, "customer")
    return f"The model treats {sum(each.treated or 0 for each in choices):,.0f} of {everyone}."


def _break_even(acceptance: float) -> str:
    if acceptance > 1:
        return "It would not break even against doing nothing even if every would-be leaver accepted."
    return f"It breaks even against doing nothing if {figure(acceptance, 'share')} of would-be leavers accept."
