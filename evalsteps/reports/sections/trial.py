"""After a trial: what was measured, which leads the report."""

from collections.abc import Iterator
from functools import partial

from evalsteps.reports.drawing import charts
from evalsteps.reports.drawing.charts import BLUE, GREY, ORANGE, Axis, Chart, Line
from evalsteps.reports.drawing.numbers import rounded, with_interval
from evalsteps.reports.drawing.tables import Cell, TextTable, amounts_header
from evalsteps.reports.sections import against_plan
from evalsteps.result import BaseResult, leading
from evalsteps.result.rows import Figure
from evalsteps.result.trial import ArmRow, MeasuredPolicy, TrialSummary, Uplift
from evalsteps.support.words import counted, figure, listing

MOST_ARMS_IN_WORDS = 3
_COLORS = {"model": BLUE, "champion": ORANGE}


def sentences(result: BaseResult) -> list[str]:
    """The sentences on a trial; none without one."""
    trial = result.trial
    if trial is None:
        return []
    if trial.refusal:
        return [f"Nothing was measured, since {trial.refusal}."]
    control, *others = trial.arms
    realised = result.overall().get(leading.REALISED_SAVINGS_AMOUNT)
    found = waiting(result)
    if realised and realised.value is not None:
        verb, amount = _saved_or_lost(realised.figure, result.currency, "saved", "lost")
        found.append(f"As it ran, {_what_ran(trial)} {verb} {amount}.")
        if plan := trial.parts and trial.parts[0].plan:
            planned = rounded(abs(plan.net_gain), "money", realised.low, realised.high, result.currency)
            found[-1] += f" The plan was to {'save' if plan.net_gain >= 0 else 'lose'} {planned}."
    found += against_plan.over_budget(result)
    found += [_effect_in_words(trial, arm, control) for arm in others[:MOST_ARMS_IN_WORDS]]
    if trial.adjusted_for:
        found.append(f"Effects and savings are adjusted for {listing(trial.adjusted_for)}; the arms' means are not.")
    if (policy := _roll_out(trial)) and policy.treated is not None:
        verb, amount = _saved_or_lost(policy.saving, result.currency, "save", "lose")
        whom = "whom the model targets" if policy.name == "model" else "in the trial"
        if policy.affordable_share is not None:
            whom = "whom the budget reaches"
        if policy.outside and policy.name == "model":
            found.append(
                f"Of the {policy.treated + policy.outside:,.0f} {whom}, {policy.treated:,.0f} were in the trial. "
                f"Treating all of those would {verb} {amount}."
            )
        else:
            found.append(f"Rolled out to all {policy.treated:,.0f} {whom}, it would {verb} {amount}.")
    if acceptance := trial.acceptance:
        verdict = "which refutes the assumed" if acceptance.is_refuted else "against an assumed"
        verdict = f", {verdict} {figure(acceptance.assumed, 'share')}" if acceptance.is_stated else ""
        kept = with_interval(acceptance.measured, "share").text
        reached = " whom it reached" if trial.parts and trial.parts[0].reached < trial.parts[0].treated else ""
        found.append(f"The offer kept {kept} of would-be leavers{reached}{verdict}.")
    return found


def waiting(result: BaseResult) -> list[str]:
    """A sentence on an interim look; none on a final one."""
    if not (result.trial and result.trial.waiting):
        return []
    return [
        f"The outcomes of {counted(result.trial.waiting, 'more customer')} are not due yet. Until they are, the "
        "intervals are wider, so that they hold however often you look."
    ]


def _what_ran(trial: TrialSummary) -> str:
    is_one_of_several = any(arm.is_the_campaign is False for arm in trial.arms[1:])
    return f"the arm “{trial.arms[1].name}”" if is_one_of_several else "the campaign"


def leading_figures(result: BaseResult) -> list[tuple[str, Figure, str]]:
    """For the tiles: a title, a figure that has a value, and its unit."""
    trial = result.trial
    assert trial is not None
    realised = result.overall().get(leading.REALISED_SAVINGS_AMOUNT)
    arms = trial.arms[1:2] if realised else trial.arms[1:]
    found = [(f"Effect of {arm.name}", arm.effect, _unit(trial)) for arm in arms if arm.effect]
    if realised:
        found.insert(0, ("Saved as it ran", realised.figure, "money"))
    if plan := trial.parts and trial.parts[0].plan:
        found.insert(1, ("Planned net gain", Figure(value=plan.net_gain), "money"))
    if policy := _roll_out(trial):
        found.append(("A roll-out would save", policy.saving, "money"))
    return [(title, measured, unit) for title, measured, unit in found if measured.value is not None]


def tables(result: BaseResult) -> list[tuple[str, TextTable]]:
    """Each with its title."""
    trial = result.trial
    if trial is None:
        return []
    found = [*against_plan.tables(result), ("Arms", _arm_table(trial))]
    if trial.policies and not trial.refusal:
        found.append(("Policies, as the trial measured them", _policy_table(trial, result.currency)))
    return found


def trial_charts(result: BaseResult) -> Iterator[Chart]:
    trial = result.trial
    if trial is None or not trial.uplift:
        return
    unit, share = _unit(trial), Axis("share of customers, highest scores first", "share", charts.ZERO_TO_ONE)
    curves = [Line(each.model, each.share, each.gain, _COLORS[each.model]) for each in trial.uplift]
    curves.append(Line("random order", [0, 1], [0, trial.uplift[0].gain[-1]], GREY, dashed=True))
    yield Chart(
        "Qini curve",
        charts.lines(curves, share, Axis("effect, per customer in the trial", unit)),
        "What treating only the top share would bring. Qini is the area above the dashed line.",
    )
    yield Chart(
        "The effect by decile",
        charts.lines([_decile_line(each) for each in trial.uplift], share, Axis("effect", unit), zero=True),
        "With 95% intervals. A score that finds whom the offer moves falls from left to right.",
    )


def _unit(trial: TrialSummary) -> str:
    return "number" if trial.outcome else "share"


def _roll_out(trial: TrialSummary) -> MeasuredPolicy | None:
    """What a roll-out saves: the model's, or without a model that of treating everyone."""
    return next((policy for policy in trial.policies[:1] if policy.saving.value is not None), None)


def _mean(trial: TrialSummary, arm: ArmRow) -> str:
    """An arm's mean, to the digits of the first effect."""
    effect = trial.arms[1].effect or Figure(value=None)
    return rounded(arm.mean, _unit(trial), effect.low, effect.high)


def _effect_in_words(trial: TrialSummary, arm: ArmRow, control: ArmRow) -> str:
    if arm.effect is None or arm.effect.value is None:
        return f"The arm “{arm.name}” cannot be compared with a control group, since too many of its rows have none."
    who = f"the {counted(arm.rows, 'customer')} in “{arm.name}”"
    own = f"Of {who}, {_mean(trial, arm)} stayed"
    effect = with_interval(arm.effect, _unit(trial)).text.replace("%", " points", 1).replace("%", "")
    if trial.outcome:
        own = f"For {who}, “{trial.outcome}” averaged {_mean(trial, arm)}"
    return (
        f"{own}, against {_mean(trial, control)} {'for' if trial.outcome else 'of'} the {control.rows:,} in the "
        f"control group: an effect of {effect}{_doubt(arm.effect)}."
    )


def _doubt(measured: Figure) -> str:
    is_unclear = measured.low is None or measured.high is None or measured.low < 0 < measured.high
    return ", which chance alone could give" if is_unclear else ""


def _saved_or_lost(saving: Figure, currency: str, if_saved: str, if_lost: str) -> tuple[str, str]:
    """The verb, and the amount as that verb reads it."""
    if saving.value is None or saving.value >= 0:
        return if_saved, with_interval(saving, "money", currency).text + _doubt(saving)
    if saving.low is not None and saving.high is not None and saving.high > 0:  # a loss of -5 would be a riddle
        size = partial(rounded, unit="money", low=saving.low, high=saving.high)
        ends = f"from a loss of {size(-saving.low)} to a gain of {size(saving.high)}"
        return if_lost, f"{size(-saving.value, currency=currency)} ({ends}){_doubt(saving)}"
    value, low, high = (None if each is None else -each for each in (saving.value, saving.high, saving.low))
    return if_lost, with_interval(Figure(value=value, low=low, high=high), "money", currency).text + _doubt(saving)


def _arm_table(trial: TrialSummary) -> TextTable:
    rows = []
    for arm in trial.arms:
        effect = with_interval(arm.effect, _unit(trial)) if arm.effect else Cell()
        saved = with_interval(arm.saving, "money") if arm.saving else Cell()
        figures = [] if trial.refusal else [Cell(_mean(trial, arm)), effect, saved]
        rows.append([Cell(arm.name), Cell(f"{arm.rows:,}"), *figures])
    header = ["arm", "customers", "mean outcome" if trial.outcome else "stayed", "effect (95% interval)", "saved"]
    return TextTable(header[: len(rows[0])], rows).without_empty_columns()


def _policy_table(trial: TrialSummary, currency: str) -> TextTable:
    rows = []
    for policy in trial.policies:
        share, everyone = policy.affordable_share, (policy.treated or 0) + (policy.outside or 0)
        adds = with_interval(policy.model_adds, "money") if policy.model_adds else Cell()
        rows.append(
            [
                Cell(policy.name, () if share is None else (f"{figure(share, 'share')} of its customers",)),
                Cell(f"{policy.treated or 0:,.0f}" + (f" of {everyone:,.0f}" if policy.outside else "")),
                with_interval(policy.saving, "money"),
                adds if policy.is_comparable else Cell("not comparable"),
            ]
        )
    measured = amounts_header("measured", currency)
    return TextTable([measured, "treats", "would save (95% interval)", "the model adds"], rows).without_empty_columns()


def _decile_line(uplift: Uplift) -> Line:
    ends = [end or 0.0 for end in uplift.decile_ends]
    aside = 0.0 if uplift.model == "model" else 0.015  # so that the two models' intervals do not hide each other
    return Line(
        uplift.model,
        [(start + end) / 2 + aside for start, end in zip([0.0, *ends], ends, strict=False)],
        [each.value for each in uplift.deciles],
        _COLORS[uplift.model],
        points=True,
        low=[each.low for each in uplift.deciles],
        high=[each.high for each in uplift.deciles],
    )
