"""The command `targets`: what it wrote, and what a holdout will be able to show."""

import datetime
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from evalsteps.campaigns.listing import OF_RIVALS, Listed, PlannedTrial
from evalsteps.config import Config, read_config
from evalsteps.pipeline.targets import ListOptions, write_targets
from evalsteps.public_result import Result
from evalsteps.reports.drawing.numbers import rounded
from evalsteps.reports.terminal import show
from evalsteps.result import ResultFields
from evalsteps.support.bad_data import BadData
from evalsteps.support.errors import EXIT_CODES
from evalsteps.support.words import counted, figure, one_line

_FEW = 30


def list_targets(path: Path, data: str | None, as_of: datetime.date | None, options: ListOptions) -> int:
    config = read_config(path)
    try:
        listed, excluded = write_targets(config, data, as_of, options)
    except BadData as error:
        show(Result(ResultFields(name=config.name, status="invalid", problems=error.problems)), sys.stderr)
        return EXIT_CODES["invalid"]
    for sentence in _sentences(config, options, listed, excluded):
        print(one_line(sentence))
    return 0


def _sentences(config: Config, options: ListOptions, listed: Listed, excluded: Mapping[str, int]) -> Iterator[str]:
    totals = ""
    for name, amount in (("spend", listed.spend), ("projected gain", listed.expected_gain)):
        if amount is not None:
            totals += f"; {name} {figure(amount, 'money', config.currency)}"
    files = " and ".join(map(str, options.files))
    yield f"Wrote {listed.treated:,} of {counted(listed.rows, 'customer')} to {files}{totals}."
    if listed.expected_gain is not None:
        yield "That gain takes the scores at their word, uncalibrated."
    if config.offers:
        yield f"By offer: {', '.join(f'{listed.counts[each.name]:,} get {each.name!r}' for each in config.offers)}."
    for path, count in excluded.items():
        question = "" if count else " If it should, see that its ids are spelt as in the data."
        yield f"{path} rules out {count:,} of the customers.{question}"
    if options.rivals:
        yield f"{listed.counts[OF_RIVALS]:,} are listed only for a rival, on top of any budget or capacity."
    if listed.trial:
        yield from _on_trial(listed.trial, listed.treated, listed.expected_gain, config.currency)


def _on_trial(trial: PlannedTrial, listed: int, gain_of_treated: float | None, currency: str) -> Iterator[str]:
    def money(amount: float) -> str:
        return rounded(amount, "money", currency=currency)

    forgoes = "" if trial.forgone is None else f" That forgoes a projected gain of {money(trial.forgone)}."
    yield f"{trial.controls:,} on the list are the control arm, and must get no offer.{forgoes}"
    if trial.in_share_staying is None:
        yield "One arm is empty, so the trial can show nothing."
        return
    points = trial.in_share_staying
    yield (
        f"The effect on the share who stay will be known to about {100 * points.give_or_take:.2g} points either way "
        f"(95% interval). The smallest effect that 4 trials in 5 would show is "
        f"{100 * points.smallest_shown:.2g} points."
    )
    if trial.in_money and gain_of_treated is not None and trial.forgone is not None:
        projected = gain_of_treated + trial.forgone
        yield (
            f"Treating all {listed:,} is projected to gain {money(projected)}. The trial would know that to "
            f"{money(trial.in_money.give_or_take)} either way, and show a gain of at least "
            f"{money(trial.in_money.smallest_shown)}."
        )
        if projected < trial.in_money.smallest_shown:
            yield "So the trial may well not show the saving. Arms of equal size (--holdout 0.5) show the most."
    if min(trial.controls, listed - trial.controls) < _FEW:
        yield f"With fewer than {_FEW} in an arm, these figures are rough."
