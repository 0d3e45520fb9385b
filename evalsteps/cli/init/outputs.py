"""Given the label, which columns are the model's outputs. How they relate to it and to each other decides."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import polars as pl

from evalsteps.cli.init import names
from evalsteps.cli.init.columns import Column
from evalsteps.cli.init.fit import FEWEST_ROWS, LabelFit, fit_of, is_cut_from, sum_to_one
from evalsteps.cli.init.guess import Guess
from evalsteps.support.spellings import LabelRule
from evalsteps.support.words import listing

_MOST_UNNAMED = 5
_A_COPY = 0.9999  # a correlation


def reading_for(label: Column, rest: list[Column]) -> Guess | None:
    """None if no column looks like a model's output for this label."""
    if is_binary(label):
        return _binary(label, rest)
    amounts = [each for each in _named_predictions(rest) if each.is_continuous]
    if label.is_continuous or (amounts and not _decisions(label, rest) and label.numbers is not None):
        return _regression(label, rest)
    return _multiclass(label, rest) if label.values else None


def reading_without_label(columns: list[Column]) -> Guess | None:
    """With no label to hold them against, outputs are known by their names alone. None if there is no such name."""
    outputs = [each for each in columns if is_output(each)]
    usable = [each for each in _named_predictions(outputs) if each.values or each.is_continuous]
    prediction = next(iter(usable), None)
    score = best(filter(_may_be_score, outputs), lambda each: each.is_probability, _is_current)
    if prediction and prediction.is_continuous:
        return Guess("regression", None, prediction.name)
    if prediction and is_binary(prediction):
        guess = _binary(prediction, outputs)
        return replace(guess, label=None) if guess else Guess("binary", None, prediction.name)
    if prediction:
        return Guess("multiclass", None, prediction.name)
    return Guess("binary", None, score=score.name, ranks_only=not score.is_probability) if score else None


def best(columns: Iterable[Column], *preferences: Callable[[Column], float]) -> Column | None:
    """Each preference breaks the ties of the one before. The leftmost column wins the last tie."""
    return max(columns, key=lambda column: [prefers(column) for prefers in preferences], default=None)


def is_output(column: Column) -> bool:
    return column.is_named(names.PREDICTION) or column.is_named(names.SCORE)


def is_binary(label: Column) -> bool:
    if len(label.values) == 1:
        return _key(label.values[0]) in (*names.YES, *names.NO)
    return len(label.values) == 2


def says_yes_or_no(column: Column) -> bool:
    return len(column.values) <= 2 and not column.keys.isdisjoint(names.NO)


def _key(value: str) -> str | None:
    return LabelRule().key(value)


def _is_current(column: Column) -> bool:
    return not column.is_named(names.OLDER)


def _named_predictions(columns: list[Column]) -> list[Column]:
    """Those of the current model come first."""
    found = [each for each in columns if each.is_named(names.PREDICTION) and not each.is_probability]
    return sorted(found, key=lambda each: not _is_current(each))


def _may_be_score(column: Column) -> bool:
    """A probability, or by its name a score on another scale, such as a decile or a logit."""
    is_ranking = is_output(column) and column.numbers is not None and len(column.values) not in (1, 2)
    return column.is_probability or is_ranking


def _with_rivals(guess: Guess, chosen: Column, others: Iterable[Column], key: str) -> Guess:
    """Taking the one that fits best would be choosing a model, or a feature, on the rows that then judge it."""
    rivals = tuple(each.name for each in others if each is not chosen and _is_current(each))
    if not rivals:
        return guess
    question = f"is the model's {key} {listing([chosen.name])}, or {listing(rivals, 4)}? Set {key} under [model]"
    return replace(guess, rivals=rivals).asking(f"{question}, or use [candidates]")


def _regression(label: Column, rest: list[Column]) -> Guess | None:
    outputs = [each for each in rest if each.numbers is not None and is_output(each) and not each.is_flag]
    outputs = [each for each in outputs if not each.is_named(names.BOUND)] or outputs
    outputs = [each for each in outputs if each.is_named(names.PREDICTION)] or outputs
    output = best(outputs, _is_current, lambda each: each.is_named(names.ONLY_AN_OUTPUT))
    if output is None or label.numbers is None:
        return None
    fit = fit_of([(label.numbers, output.amounts)], on_one_scale=True)
    is_copy = fit.rows >= FEWEST_ROWS and abs(fit.correlation) > _A_COPY
    guess = Guess("regression", label, output.name, fit=fit, is_own_answer=is_copy)
    return _with_rivals(guess, output, outputs, "prediction")


def _of_its_classes(label: Column, columns: list[Column]) -> list[Column]:
    """A column that has none of the label's classes is of something else, or in another spelling."""

    def fits(column: Column) -> bool:
        if column.is_continuous or (is_binary(label) and len(column.values) > 2):
            return False
        return not label.keys.isdisjoint(column.keys) or (says_yes_or_no(column) and says_yes_or_no(label))

    return list(filter(fits, columns))


def _decisions(label: Column, rest: list[Column]) -> list[Column]:
    return _of_its_classes(label, _named_predictions(rest))


def _multiclass(label: Column, rest: list[Column]) -> Guess | None:
    by_class = _probabilities_by_class(label, rest)
    in_order = _probabilities_in_order(label, rest) if len(by_class) < len(label.values) else {}
    by_class = by_class if len(by_class) == len(label.values) else in_order
    alike = _of_its_classes(label, rest)
    decisions = _decisions(label, rest) or [each for each in alike if by_class and _is_likeliest(each, by_class)][:1]
    if not (decisions or by_class):  # a column of the same words, such as `label` beside `true_label`
        decisions = [each for each in alike if each.numbers is None and each.is_named(names.LABEL)]
    decision = next(iter(decisions), None)
    if by_class:
        fit = _fit_of_probabilities(label, by_class)
    elif decision:
        fit = fit_of([(label.equals(each), decision.equals(each)) for each in label.values], on_one_scale=False)
    else:
        return None
    scores = {value: column.name for value, column in by_class.items()}
    is_answer = _is_likeliest(label, by_class) if by_class else fit.correlation > _A_COPY
    guess = Guess("multiclass", label, decision.name if decision else None, scores=scores, fit=fit)
    guess = _asking_for_the_order(replace(guess, is_own_answer=is_answer and fit.rows >= FEWEST_ROWS), in_order)
    return _with_rivals(guess, decision, decisions, "prediction") if decision else guess


def _is_likeliest(column: Column, by_class: Mapping[str, Column]) -> bool:
    """Whether each row's class is the one with the highest probability."""
    highest = pl.DataFrame([each.amounts.alias(value) for value, each in by_class.items()]).max_horizontal()
    assert highest is not None
    hits = [column.equals(value) & (each.amounts == highest) for value, each in by_class.items()]
    return sum(hit.sum() for hit in hits) == column.text.count()


def _fit_of_probabilities(label: Column, by_class: Mapping[str, Column]) -> LabelFit:
    pairs = [(label.equals(value), column.amounts) for value, column in by_class.items()]
    return fit_of(pairs, on_one_scale=True)


def _probabilities_by_class(label: Column, columns: list[Column]) -> dict[str, Column]:
    """The columns whose names end in a class, as p_cat and p1 do. Two or more must sum to 1."""
    probabilities = [each for each in columns if each.is_probability]
    by_class = {}
    for value in label.values:
        last_word = re.compile(rf"(^p?|[\W_]){re.escape(value.casefold())}$")
        if column := best(each for each in probabilities if last_word.search(each.name.casefold())):
            by_class[value] = column
    return by_class if len(by_class) < 2 or sum_to_one(tuple(by_class.values())) else {}


def _probabilities_in_order(label: Column, columns: list[Column]) -> dict[str, Column]:
    """Neighbours that sum to 1, one for each class. Libraries write them in the order of the sorted classes."""
    classes = sorted(label.values, key=lambda value: (len(value) if value.isdigit() else 0, value))
    probabilities = [each for each in columns if each.is_probability]
    for start in range(len(probabilities) - len(classes) + 1):
        group = probabilities[start : start + len(classes)]
        if sum_to_one(tuple(group)):
            orders = (
                [group] if _are_numbered(group) else [group, sorted(group, key=lambda each: each.name), group[::-1]]
            )
            choices = [dict(zip(classes, order, strict=True)) for order in orders]
            return max(choices, key=lambda by_class: _fit_of_probabilities(label, by_class).skill)
    return {}


def _are_numbered(columns: Iterable[Column]) -> bool:
    return all(re.search(r"\d\]?$", each.name) for each in columns)


def _asking_for_the_order(guess: Guess, in_order: Mapping[str, Column]) -> Guess:
    """The order that fits best would also turn an inverted model round."""
    if not in_order or _are_numbered(in_order.values()):
        return guess
    pairs = ", ".join(f"{listing([each.name])} of {listing([value])}" for value, each in in_order.items())
    return guess.asking(f"the names do not say which probability is of which class. Is it {pairs}?")


def _binary(label: Column, rest: list[Column]) -> Guess | None:
    named = _probabilities_by_class(label, rest)
    by_class = named or _probabilities_in_order(label, rest)
    # A word for yes, or else a class that has a column of probabilities, or else the rarer class.
    likely_positives = [value for value in label.values if _key(value) in names.YES]
    positive = [*likely_positives, *by_class, label.values[-1]][0]
    scores = [each for each in rest if _may_be_score(each) and each not in by_class.values()]
    scores.sort(key=lambda each: (not (is_output(each) and each.is_probability), not _is_current(each)))
    scores = [by_class[positive], *scores] if positive in by_class else scores
    guess = Guess("binary", label, positive=positive)
    found = _with_confidence(guess, rest, scores) or _with_decisions(guess, rest, scores)
    found = found or _with_score_alone(guess, rest, scores, is_one_of_a_pair=len(by_class) == 2)
    if found and found.score and not named:
        found = _asking_for_the_order(found, by_class)
    return replace(found, positive=None) if found and label.is_flag else found


def _flagged_in(decision: Column, positive: str) -> str:
    """The decision's word for the positive class."""
    same = (value for value in decision.values if _key(value) == _key(positive))
    return next(same, next((value for value in decision.values if _key(value) in names.YES), positive))


def _is_confidence(score: Column) -> bool:
    """The confidence in the likelier of two classes is never below a half."""
    return score.is_probability and score.text.count() >= FEWEST_ROWS and bool((score.amounts >= 0.5).all())


def _with_confidence(guess: Guess, rest: list[Column], scores: Sequence[Column]) -> Guess | None:
    """PyCaret and Hugging Face's pipelines write a decision, and how sure the model is of that."""
    assert guess.label and guess.positive
    decisions = _decisions(guess.label, rest)
    decisions = decisions or [each for each in _of_its_classes(guess.label, rest) if each.is_named(names.LABEL)]
    score = next((each for each in scores if is_output(each) and _is_current(each)), None)
    if not (decisions and score and _is_confidence(score)) or is_cut_from(decisions[0], score):
        return None
    flagged = _flagged_in(decisions[0], guess.positive)
    chance = score.amounts.zip_with(decisions[0].equals(flagged), 1 - score.amounts)
    fit = fit_of([(guess.label.equals(guess.positive), chance)], on_one_scale=True)
    is_copy = _fit_of_decisions(guess, decisions[0]).correlation > _A_COPY
    return replace(
        guess, prediction=decisions[0].name, score=score.name, flagged=flagged, fit=fit, is_own_answer=is_copy
    )


def _with_decisions(guess: Guess, rest: list[Column], scores: Sequence[Column]) -> Guess | None:
    """Beside decisions, the score is the column that they were cut from. Any other may be a feature."""
    assert guess.label and guess.positive
    if not (decisions := _decisions(guess.label, rest)):
        return None
    decision, fit = decisions[0], _fit_of_decisions(guess, decisions[0])
    is_copy = fit.rows >= FEWEST_ROWS and abs(fit.correlation) > _A_COPY
    guess = replace(guess, prediction=decision.name, fit=fit, is_own_answer=is_copy)
    if score := next((each for each in scores if is_cut_from(decision, each)), None):
        guess = _with_score(guess, score)
    return _with_rivals(guess, decision, decisions, "prediction")


def _with_score_alone(
    guess: Guess, rest: list[Column], scores: Sequence[Column], is_one_of_a_pair: bool
) -> Guess | None:
    assert guess.label
    if not scores:
        return None
    named = [each for each in scores if is_output(each)]
    # Outputs are written after the features, and trying each of many columns on each label would take long.
    tried = scores[-_MOST_UNNAMED:]
    fitting = [
        each for each in scores if each in named or (each in tried and _with_score(guess, each).fit.is_calibrated)
    ]
    score = scores[0] if is_one_of_a_pair else (fitting or scores)[0]
    found = _with_score(guess, score)
    if decision := next((each for each in _of_its_classes(guess.label, rest) if is_cut_from(each, score)), None):
        found = replace(found, prediction=decision.name)
    is_plain = score.is_probability and (is_one_of_a_pair or score in named)
    if _is_confidence(score) and not found.fit.is_calibrated:
        return found.asking(
            f"{listing([score.name])} is never below 0.5. Is it the confidence in a decided class? Set that column as "
            "prediction under [model], and derive the positive class's chance under [columns]"
        )
    if is_plain:
        rivals = [each for each in scores if each.is_probability and each in fitting]
        return _with_rivals(found, score, rivals, "score")
    if score.is_named(names.ONLY_AN_OUTPUT) or found.fit.is_calibrated:
        rivals = [each for each in fitting if each.is_probability or each.is_named(names.ONLY_AN_OUTPUT)]
        return _with_rivals(found, score, rivals, "score")
    others = [each.name for each in scores if each is not score]
    choices = f"or a feature, and the score {listing(others, 4)}" if others else "or a feature"
    return found.asking(f"is {listing([score.name])} the model's score, {choices}? Set score under [model]")


def _with_score(guess: Guess, score: Column) -> Guess:
    label, positive = guess.label, guess.positive
    assert label and positive

    def fit_for(of_class: str) -> LabelFit:
        return fit_of([(label.equals(of_class), score.amounts)], on_one_scale=score.is_probability)

    fit = fit_for(positive)
    # Where the words do not say which class is the positive one, the scores suggest it.
    is_said = score.name.casefold().endswith(positive.casefold()) or _key(positive) in names.YES
    if fit.is_related and fit.correlation < 0 and not is_said and not says_yes_or_no(label):
        positive = next(value for value in label.values if value != positive)
        fit = fit_for(positive)
        guess = guess.asking(f"is {listing([positive])} the positive class, or is the score inverted?")
    is_answer = guess.is_own_answer or is_cut_from(label, score)
    ranks_only = not score.is_probability
    return replace(guess, score=score.name, ranks_only=ranks_only, positive=positive, fit=fit, is_own_answer=is_answer)


def _fit_of_decisions(guess: Guess, decision: Column) -> LabelFit:
    assert guess.label and guess.positive
    pair = guess.label.equals(guess.positive), decision.equals(_flagged_in(decision, guess.positive))
    return fit_of([pair], on_one_scale=False)
