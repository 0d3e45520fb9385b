"""The columns that are neither the label nor the model's outputs: ids, the time, arms, a champion, money and slices."""

import datetime
import re
from dataclasses import replace

import polars as pl

from evalsteps.cli.init import names
from evalsteps.cli.init.columns import MOST_CLASSES, Column
from evalsteps.cli.init.guess import Guess
from evalsteps.cli.init.outputs import best, is_output
from evalsteps.support.words import listing
from evalsteps.table.ids.units import FEWEST_UNITS, names_an_occasion

MOST_SLICES = 3
MOST_SLICE_VALUES = 12
_MOST_ROWS_OF_A_UNIT = 60  # on average
_WIDEST = datetime.timedelta(days=3000)  # from the first tenth of the days to their middle
_ALIKE = 0.3  # the correlation of labels within one value, from which that value is taken for a unit


def with_other_roles(guess: Guess, columns: list[Column]) -> Guess:
    rest = [each for each in columns if each is not guess.label]
    if guess.task == "binary" and guess.label:
        guess = _with_champion_and_money(guess, rest)
    # A class's name is left alone too: in the config it would stand both as a key of scores and as a column.
    taken = {guess.prediction, guess.score, guess.champion, *guess.costs.values()}
    free = [each for each in rest if each.name not in {*taken, *guess.scores, *guess.scores.values()}]
    times = _times(free)
    time = next(iter(times), None)
    if time and times[1:]:
        choices = listing(each.name for each in times[1:])
        guess = guess.asking(f"were the rows scored at {listing([time.name])}, or at {choices}? Set time under [data]")
    free = [each for each in free if each.days is None]
    cluster = _cluster(free, guess.label, time)
    return replace(guess, id=_id(free), cluster=cluster, time=time, arm=_arm(free), slices=_slices(free))


def _with_champion_and_money(guess: Guess, rest: list[Column]) -> Guess:
    amounts = [each for each in rest if each.numbers is not None and each.name not in (guess.score, guess.prediction)]
    complete = [each for each in amounts if not each.text.null_count()]
    # A bare "last" or "current" is as likely a feature, such as last_month_usage.
    older = [each for each in complete if each.is_probability and each.is_named(names.OLDER)]
    champion = best(each for each in older if is_output(each) or each.is_named(r"\b(champion|model)\b"))
    costs = {}
    for cell, pattern in names.COSTS.items():
        if column := best(each for each in complete if each.is_named(pattern) and each.is_named(r"\b(c|costs?)\b")):
            costs[cell] = column.name
    value = best(each for each in complete if each.is_named(names.VALUE))
    return replace(
        guess,
        champion=champion.name if champion and guess.score and not guess.ranks_only else None,
        costs=costs,
        value=value.name if value else None,
    )


def _id(columns: list[Column]) -> str | None:
    unique = [each for each in columns if each.is_unique and not is_output(each)]
    candidates = [each for each in unique if each.is_named(names.ID) or each.numbers is None]
    found = best(candidates, lambda each: each.is_named(names.ID))
    return found.name if found else None


def _times(columns: list[Column]) -> list[Column]:
    """The columns that may say when a row was scored, latest first. Birthdays spread over decades."""
    today = datetime.date.today()

    def middle(column: Column) -> datetime.date:
        return column.days[(len(column.days) - 1) // 2] if column.days else today

    def may_be(column: Column) -> bool:
        is_too_wide = bool(column.days and middle(column) - column.days[len(column.days) // 10] > _WIDEST)
        return column.days is not None and middle(column) <= today and not is_too_wide

    return sorted(filter(may_be, columns), key=middle, reverse=True)


def _cluster(columns: list[Column], label: Column | None, time: Column | None) -> str | None:
    """The column whose values repeat as customers do. Too wide a unit only widens the intervals."""

    def is_unit(column: Column) -> bool:
        units = column.text.drop_nulls().n_unique()
        fewest = 2 if column.is_named(names.PERSON) and column.is_named(names.ID) else FEWEST_UNITS
        if not fewest <= units < column.text.count() or 2 * column.text.null_count() > len(column.text):
            return False
        if column.has_fractions:
            return False
        if column.is_named(names.ID):
            return not names_an_occasion(column.name)
        if units <= MOST_CLASSES or 1.2 * units > len(column.text) or is_output(column):
            return False
        if column.numbers is None or (time is not None and _is_once_at_each_time(column, time)):
            return True
        # An age has alike rows too, but far more of them for each value.
        return len(column.text) < _MOST_ROWS_OF_A_UNIT * units and _likeness(column, label) > _ALIKE

    units = list(filter(is_unit, columns))
    found = best(units, lambda each: each.is_named(names.ID), lambda each: round(_likeness(each, label), 1))
    return found.name if found else None


def _is_once_at_each_time(column: Column, time: Column) -> bool:
    """Any column is, where nearly every row has a time of its own."""
    has_repeats = column.text.to_frame("value").with_columns(time=time.text).is_duplicated().any()
    return not has_repeats and time.text.n_unique() < column.text.n_unique()


def _likeness(column: Column, label: Column | None) -> float:
    """The correlation of the label between rows with the same value: 1 - the variance within / that of all rows."""
    if label is None:
        return 0.0
    outcome = label.amounts if label.is_continuous else label.equals(label.values[0]).cast(pl.Float64)
    rows = pl.DataFrame({"unit": column.text, "y": outcome}).drop_nulls()
    within = (pl.col("y") - pl.col("y").mean().over("unit")).pow(2).sum() / (pl.len() - pl.col("unit").n_unique())
    likeness = rows.select((1 - within / pl.col("y").var()).fill_nan(0).fill_null(0)).item()
    return float(likeness)


def _arm(columns: list[Column]) -> tuple[str, str] | None:
    """A column with a value such as "control", or a flag such as `treated`."""
    for column in (each for each in columns if 2 <= len(each.values) <= MOST_SLICE_VALUES):
        controls = [value for value in column.values if re.fullmatch(names.CONTROL, value.casefold())]
        has_yes_and_no = any(value.casefold() in names.NO for value in column.values)
        if has_yes_and_no:  # "No phone service" beside "No" and "Yes" is no arm
            controls = [each for each in column.values if each.casefold() in names.NO] * column.is_named(names.ARM)
        if controls:
            return column.name, controls[0]
    return None


def _slices(columns: list[Column]) -> tuple[str, ...]:
    def has_groups(column: Column) -> bool:
        return 2 <= len(column.values) <= min(MOST_SLICE_VALUES, len(column.text) // 2)

    candidates = [each for each in columns if has_groups(each) and not is_output(each) and not each.is_continuous]
    text_first = sorted(candidates, key=lambda each: each.numbers is not None)
    return tuple(each.name for each in text_first[:MOST_SLICES])
