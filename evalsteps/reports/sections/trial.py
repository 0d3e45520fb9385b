"""After a trial: what was measured, which leads the report."""

from collections.abc import Iterator

from evalsteps.reports.drawing import charts
from evalsteps.reports.drawing.charts import BLUE, GREY, ORANGE, Axis, Chart, Line
from evalsteps.reports.drawing.numbers import POINTS, rounded, rounded_like, with_interval
from evalsteps.reports.drawing.tables import Cell, TextTable, amounts_header
from evalsteps.reports.sections import against_plan
from evalsteps.result import BaseResult, leading
from evalsteps.result.rows import Figure
from evalsteps.result.trial import ArmRow, MeasuredPolicy, TrialSummary, Uplift
from evalsteps.support.words import counted, figure, listing

MOST_ARMS_IN_WORDS = 3
_COLORS = {"model": BLUE, "champion": ORANGE}


def sentences(result: BaseResult) -> list[str]:
    """The sentences on a trial, but for its net gain, which the report leads with; none without a trial."""
    trial = result.trial
    if trial is None:
        return []
    found = cautions(result)
    if trial.refusal:
        return found
    control, *others = trial.arms
    found += [_arm_in_words(trial, arm, control) for arm in others[:MOST_ARMS_IN_WORDS]]
    if trial.adjusted_for:
        found.append(f"Effects and savings are adjusted for {listing(trial.adjusted_for)}; the arms' means are not.")
    if (policy := _roll_out(trial)) and policy.treated is not None:
        amount = with_interval(policy.saving, "money", result.currency).text + _doubt(policy.saving)
        whom = "whom the model targets" if policy.name == "model" else "in the trial"
        if policy.affordable_share is not None:
            whom = "whom the budget reaches"
        if policy.outside and policy.name == "model":
            found.append(
                f"Of the {policy.treated + policy.outside:,.0f} {whom}, {policy.treated:,.0f} were in the trial. "
                f"Treating all of those would have a net gain of {amount}."
            )
        else:
            found.append(f"Rolled out to all {policy.treated:,.0f} {whom}, it would have a net gain of {amount}.")
    if acceptance := trial.acceptance:
        verdict = "which refutes the assumed" if acceptance.is_refuted else "against an assumed"
        verdict = f", {verdict} {figure(acceptance.assumed, 'share')}" if acceptance.is_stated else ""
        kept = with_interval(acceptance.measured, "share").text
        reached = " whom it reached" if trial.parts and trial.parts[0].reached < trial.parts[0].treated else ""
        found.append(f"The offer kept {kept} of would-be leavers{reached}{verdict}.")
    return found


def cautions(result: BaseResult) -> list[str]:
    """What no reader of a trial may miss."""
    if result.trial and result.trial.refusal:
        return [f"Nothing was measured, since {result.trial.refusal}."]
    return [*waiting(result), *against_plan.over_budget(result)]


def waiting(result: BaseResult) -> list[str]:
    """A sentence on an interim look; none on a final one."""
    if not (result.trial and result.trial.waiting):
        return []
    return [
        f"The outcomes of {counted(result.trial.waiting, 'more customer')} are not due yet. Until they are, the "
        "intervals are wider, so that they hold however often you look."
    ]


def leading_figures(result: BaseResult) -> list[tuple[str, Figure, str]]:
    """For the tiles: a title, a figure that has a value, and its unit."""
    trial = result.trial
    assert trial is not None
    realised = result.overall().get(leading.REALISED_SAVINGS_AMOUNT)
    arms = trial.arms[1:2] if realised else trial.arms[1:]
    unit = "number" if trial.outcome else POINTS
    found = [(f"Effect of {arm.name}", arm.effect, unit) for arm in arms if arm.effect]
    if realised:
        found.insert(0, ("Net gain as it ran", realised.figure, "money"))
    if plan := trial.parts and trial.parts[0].plan:
        planned = rounded_like(plan.net_gain, realised.figure) if realised else plan.net_gain
        found.insert(1, ("Planned net gain", Figure(value=planned), "money"))
    if policy := _roll_out(trial):
        found.append(("Net gain of a roll-out", policy.saving, "money"))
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
    unit, share = unit_of(trial), Axis("share of customers, highest scores first", "share", charts.ZERO_TO_ONE)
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


def unit_of(trial: TrialSummary) -> str:
    return "number" if trial.outcome else "share"


def _roll_out(trial: TrialSummary) -> MeasuredPolicy | None:
    """What a roll-out saves: the model's, or without a model that of treating everyone."""
    return next((policy for policy in trial.policies[:1] if policy.saving.value is not None), None)


def _mean(trial: TrialSummary, arm: ArmRow) -> str:
    """An arm's mean, to the digits of the first effect."""
    effect = trial.arms[1].effect or Figure(value=None)
    return rounded(arm.mean, unit_of(trial), effect.low, effect.high)


def effect_in_words(trial: TrialSummary, effect: Figure) -> str:
    return with_interval(effect, "number" if trial.outcome else POINTS).text + _doubt(effect)


def _arm_in_words(trial: TrialSummary, arm: ArmRow, control: ArmRow) -> str:
    if arm.effect is None or arm.effect.value is None:
        return f"The arm “{arm.name}” cannot be compared with a control group, since too many of its rows have none."
    who = f"the {counted(arm.rows, 'customer')} in “{arm.name}”"
    own = f"Of {who}, {_mean(trial, arm)} stayed"
    if trial.outcome:
        own = f"For {who}, “{trial.outcome}” averaged {_mean(trial, arm)}"
    return (
        f"{own}, against {_mean(trial, control)} {'for' if trial.outcome else 'of'} the {control.rows:,} in the "
        f"control group: an effect of {effect_in_words(trial, arm.effect)}."
    )


def _doubt(measured: Figure) -> str:
    is_unclear = measured.low is None or measured.high is None or measured.low < 0 < measured.high
    return ", which chance alone could give" if is_unclear else ""


def _arm_table(trial: TrialSummary) -> TextTable:
    rows = []
    for arm in trial.arms:
        effect = with_interval(arm.effect, "number" if trial.outcome else POINTS) if arm.effect else Cell()
        saved = with_interval(arm.saving, "money") if arm.saving else Cell()
        figures = [] if trial.refusal else [Cell(_mean(trial, arm)), effect, saved]
        rows.append([Cell(arm.name), Cell(f"{arm.rows:,}"), *figures])
    header = ["arm", "customers", "mean outcome" if trial.outcome else "stayed", "effect (95% interval)", "net gain"]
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
    return TextTable([measured, "treats", "net gain (95% interval)", "the model adds"], rows).without_empty_columns()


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
