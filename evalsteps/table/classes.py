"""Which classes there are, however they are spelled: Yes is YES, and 1 is 1.0."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from evalsteps.result import Note, doubts
from evalsteps.schemas import Problem
from evalsteps.support.spellings import SPREADSHEET_ERRORS, LabelRule, canonical
from evalsteps.support.words import listing, suggestion

_FEWEST_OF_A_CLASS = 20  # rows, for its name to be quoted in an alert
MAX_CLASSES = 1_000
MAX_SPELLINGS = 5 * MAX_CLASSES
UNKNOWN = -1
# Between two classes these are plain, although elsewhere T may be a size and 1,000 a thousand.
_BINARY_WORDS = {"t": "1", "f": "0", "1,000": "1"}
_FEW = 6

Spellings = Counter[str]


@dataclass(frozen=True)
class ClassSettings:
    """What a config says about the classes."""

    is_binary: bool
    label: str  # the column
    prediction: str | None = None  # the column that shows the classes where no label does
    rule: LabelRule = field(default_factory=LabelRule)
    positive: str | None = None
    declared: tuple[str, ...] = ()  # the classes that have a score
    priced: tuple[str, ...] = ()  # those that the cost matrix names


@dataclass(frozen=True)
class Classes:
    """In a binary task the names are the negative class and the positive one."""

    names: tuple[str, ...] = ()
    binary: bool = False
    rule: LabelRule = field(default_factory=LabelRule)
    codes: Mapping[str, int] = field(default_factory=dict)  # by key
    complaint: str | None = None  # about a value that is none of them

    def key(self, text: str) -> str:
        key = self.rule.key(text)
        return _BINARY_WORDS.get(key.lower(), key) if self.binary else key

    def index(self, name: str) -> int:
        return self.codes[self.key(name)]

    def code_of(self, text: str, predicted: bool = False) -> int | None:
        key = self.key(text)
        if key in self.codes:
            return self.codes[key]
        if self.rule.is_missing(text):
            return None
        # Decisions are often 0 and 1 where the labels are words.
        if self.binary and predicted and key in ("0", "1") and not any(known.isdigit() for known in self.codes):
            return int(key)
        return UNKNOWN

    def encode(self, column: pl.Series, predicted: bool = False) -> pl.Series:
        """Each cell's class as an index: null where there is none, UNKNOWN where it is no class."""
        column = _comparable(column)
        distinct = pl.Series([0, 1], dtype=column.dtype) if _is_binary(column) else column.unique()
        values = distinct.drop_nulls().head(MAX_SPELLINGS)
        codes = [self.code_of(text, predicted) for text in values.cast(pl.String)]
        if not codes:
            return column.cast(pl.Int16, strict=False)
        if len(values) <= _FEW and None not in codes:
            # Comparing with each of a few values is quicker than looking every cell up. Nulls carry over.
            coded = (column == values[:1]).cast(pl.Int16) * codes[0]
            for place, code in enumerate(codes):
                if place and code:
                    coded += (column == values[place : place + 1]).cast(pl.Int16) * code
            return coded
        default = pl.when(pl.lit(column).is_not_null()).then(UNKNOWN)
        looked_up = pl.lit(column).replace_strict(values, codes, default=default, return_dtype=pl.Int16)
        return pl.select(looked_up).to_series()


@dataclass(frozen=True)
class FoundClasses:
    classes: Classes
    problems: Sequence[Problem] = ()
    notes: Sequence[Note] = ()


def count_spellings(column: pl.Series) -> Spellings:
    if _is_binary(column):
        return Counter({str(value): int((column == value).sum()) for value in (0, 1)})
    counts = _comparable(column).drop_nulls().alias("value").value_counts()
    counts = counts.top_k(MAX_SPELLINGS, by="count")
    return Counter(dict(zip(counts["value"].cast(pl.String), counts["count"], strict=True)))


def add_spellings(known: Spellings, more: Spellings) -> None:
    """Beyond MAX_SPELLINGS, new ones are left out: such a column is refused in any case."""
    known.update({text: count for text, count in more.items() if text in known or len(known) < MAX_SPELLINGS})


def _is_binary(column: pl.Series) -> bool:
    """Whether every cell is 0 or 1, as labels mostly are. The values are known without hashing every cell."""
    return column.dtype.is_integer() and (column.min(), column.max()) == (0, 1)


def _comparable(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.fill_nan(None)
    return column if column.dtype.is_integer() else column.cast(pl.String)


def find_classes(settings: ClassSettings, labels: Spellings, predictions: Mapping[str, Spellings]) -> FoundClasses:
    """`predictions` are by column."""
    predicted: Spellings = sum(predictions.values(), Counter())
    find = _two_classes if settings.is_binary else _many_classes
    found = find(settings, Classes(binary=settings.is_binary, rule=settings.rule), labels, predicted)
    if settings.rule.match_case is not None:
        return found
    doubts = [
        doubt for column, spellings in predictions.items() for doubt in _in_two_cases(column, spellings, settings)
    ]
    return replace(found, problems=[*doubts, *found.problems])


def _in_two_cases(column: str, spellings: Spellings, settings: ClassSettings) -> Iterator[Problem]:
    """Problems with predictions in two letter cases.

    A program wrote the column, so if it has both a and A, it may well mean two classes.
    """
    cases: dict[str, set[str]] = {}
    for text in spellings:
        if not settings.rule.is_missing(text):
            cases.setdefault(settings.rule.key(text), set()).add(canonical(text))
    doubtful = sorted(sorted(texts) for texts in cases.values() if len(texts) > 1)
    if doubtful:
        rest = (
            "differ only in letter case; under [data], set match_case = true if they are different classes, or "
            "match_case = false if they are one"
        )
        message = f"{column} holds {listing(doubtful[0])}, which {rest}"
        yield Problem(column, 1, (), message, "ambiguous_case", f"{column} holds values that {rest}")


def _grouped(spellings: Spellings, keyed: Classes, declared: Iterable[str] = ()) -> dict[str, list[str]]:
    """The spellings of each class by its key, the commonest class and spelling first.

    A word for a missing label is no class, unless it is `declared` as one. A spreadsheet's error never is.
    """
    groups: dict[str, Spellings] = {}
    declared_keys = set(map(keyed.key, declared))
    for text, count in spellings.items():
        key = keyed.key(text)
        if (key in declared_keys or not keyed.rule.is_missing(text)) and text.strip() not in SPREADSHEET_ERRORS:
            groups.setdefault(key, Counter())[text.strip()] += count
    order = sorted(groups, key=lambda key: (-groups[key].total(), key))
    return {key: sorted(groups[key], key=lambda text: (-groups[key][text], text)) for key in order}


def _note_on_spellings(groups: Mapping[str, Sequence[str]]) -> list[Note]:
    alike = [listing(texts) for texts in groups.values() if len(texts) > 1]
    return [Note("label_spelling", f"Read as one class each: {'; '.join(alike[:8])}.")] if alike else []


def _two_classes(settings: ClassSettings, keyed: Classes, labels: Spellings, predictions: Spellings) -> FoundClasses:
    stated = "1" if settings.positive is None else settings.positive
    positive = keyed.key(stated)
    labelled, predicted = _grouped(labels, keyed, [stated]), _grouped(predictions, keyed, [stated])
    # Without a label to show the classes, the predictions do, unless they are 0 and 1 for classes that are words.
    are_codes = predicted.keys() <= {"0", "1"} and not positive.isdigit()
    by_predictions = not labelled and not are_codes
    if by_predictions:
        labelled, settings = predicted, replace(settings, label=settings.prediction or settings.label)
    others = [key for key in labelled if key != positive]
    if doubt := _doubt_about_positive(settings, positive, labelled):
        # Every value passes as a class, so that this problem is not buried under its consequences.
        anything = replace(keyed, names=("", ""), codes=dict.fromkeys([*labelled, *predicted], 0))
        summary = f"{settings.label}: no label is {stated!r}; set positive under [data] to the class of the score"
        return FoundClasses(anything, [Problem(settings.label, 1, (), doubt, "positive_unknown", summary)])

    candidates = [*others, *(key for key in predicted if key not in (positive, "0", "1"))]
    if settings.positive is None:
        negative = "0"
    elif candidates:
        negative = candidates[0]
    else:
        negative = {"0": "1", "1": "0"}.get(positive, f"not {stated}")
    names = (labelled.get(negative, [negative])[0], labelled.get(positive, [stated])[0])
    complaint = f"with a value other than {names[0]!r} and {names[1]!r}"
    if len(labelled) > 2 and settings.positive is not None and labels[names[0]] < _FEWEST_OF_A_CLASS:
        complaint = f"with a value other than {names[1]!r} and one other class"  # that one may be a shifted cell too
    if len(labelled) > 2:
        complaint += ' (for more classes, set task = "multiclass"; for numbers, "regression")'
    classes = replace(keyed, names=names, codes={negative: 0, positive: 1}, complaint=complaint)

    notes = _note_on_spellings(labelled)
    if others and positive not in labelled:
        noun = "prediction" if by_predictions else "label"
        notes.append(Note("positive_absent", f"No {noun} is {names[1]!r}: all are {names[0]!r}. Is that right?"))
    if any(key not in classes.codes and classes.code_of(key, predicted=True) in (0, 1) for key in predicted):
        notes.append(Note("numeric_predictions", f"A prediction of 1 was read as {names[1]!r}, and 0 as {names[0]!r}."))
    return FoundClasses(classes, notes=notes)


def _doubt_about_positive(settings: ClassSettings, positive: str, labelled: Mapping[str, Sequence[str]]) -> str | None:
    seen = [texts[0] for texts in labelled.values()]
    others = [key for key in labelled if key != positive]
    if settings.positive is not None:
        if positive in labelled or len(others) <= 1:
            return None
        hint = suggestion(settings.positive, seen)
        return f"data.positive is {settings.positive!r}, which {settings.label} never holds. {hint}"
    # Among 0 and 1, or among 1 and several others, the rest are faults in single rows.
    if not others or "0" in labelled or ("1" in labelled and len(labelled) > 2):
        return None
    return f"{settings.label} holds {listing(seen)}; set positive under [data] to the class that the score is for"


def _many_classes(settings: ClassSettings, keyed: Classes, labels: Spellings, predictions: Spellings) -> FoundClasses:
    priced = {keyed.key(name): name for name in settings.priced}
    groups = _grouped(labels + predictions, keyed, [*settings.declared, *settings.priced])
    seen = {key: texts[0] for key, texts in groups.items()}
    names = list(settings.declared) or sorted((priced | seen).values(), key=natural)
    codes = {keyed.key(name): index for index, name in enumerate(names)}
    never_seen = [] if settings.declared else [name for key, name in priced.items() if key not in seen]
    unpriced = [name for key, name in seen.items() if priced and key not in priced]

    messages, notes = [], _note_on_spellings(groups)
    if len(codes) < len(names):
        advice = "if letter case tells them apart, set match_case = true under [data]"
        messages.append(f"the classes {listing(names)} differ only in their spelling; {advice}")
    if len(names) > MAX_CLASSES:
        messages.append(f'there are more than {MAX_CLASSES:,} classes, the limit. Is the task "regression"?')
    elif never_seen and unpriced:
        hint = suggestion(never_seen[0], unpriced)
        messages.append(f"costs.matrix names {never_seen[0]!r}, which never occurs. {hint}")
    elif unpriced:
        message = f"costs.matrix never names {listing(unpriced)}, so those rows cost 0. Give them a price, if only 0."
        notes.append(doubts.doubt("unpriced_class", message, [doubts.PRICES]))
    predicted, labelled = _grouped(predictions, keyed, names), _grouped(labels, keyed, names)
    if labels and predicted and not settings.declared and not predicted.keys() & labelled.keys():
        spelled = listing(texts[0] for texts in predicted.values())
        messages.append(f"no prediction ({spelled}) is a class of the labels ({listing(labels)})")
    classes = replace(keyed, names=tuple(names), codes=codes, complaint=f"with a value other than {listing(names, 12)}")
    summary = f"{settings.label}: the classes do not fit the predictions or the config"
    problems = [Problem(settings.label, 1, (), each, "unclear_classes", summary) for each in messages]
    return FoundClasses(classes, problems, notes)


def natural(text: str | None) -> tuple[int, float, str]:
    """Sorts numbers by size, then text, then empty cells."""
    if text is None:
        return 2, 0.0, ""
    return (0, float(text), text) if re.fullmatch(r"-?\d{1,300}(\.\d+)?", text) else (1, 0.0, text)
