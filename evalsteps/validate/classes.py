"""Which classes there are, however they are spelled: Yes is YES, and 1 is 1.0."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from evalsteps.load.numbers import MISSING_WORDS
from evalsteps.result import Note
from evalsteps.schemas import Problem
from evalsteps.support.words import listing, suggestion

MAX_CLASSES = 1_000
MAX_SPELLINGS = 5 * MAX_CLASSES
_SPREADSHEET_ERROR = re.compile(r"#(VALUE!|REF!|DIV/0!|NUM!|NULL!|NAME\?|SPILL!)")
UNKNOWN = -1
_TRUTHS = {"true": "1", "t": "1", "false": "0", "f": "0"}
_FEW = 6

Spellings = Counter[str]


def plain(text: str) -> str:
    return re.sub(r"^([+-]?\d+)[.,]0{1,2}$|^([01])[.,]0+$", r"\1\2", text.strip().casefold())


@dataclass(frozen=True)
class Classes:
    """In a binary task the names are the negative class and the positive one."""

    names: tuple[str, ...] = ()
    binary: bool = False
    codes: Mapping[str, int] = field(default_factory=dict)  # by plain spelling
    complaint: str | None = None  # about a value that is none of them

    def index(self, name: str) -> int:
        return self.codes[plain(name)]

    def code_of(self, text: str, predicted: bool = False) -> int | None:
        key = plain(text)
        key = _TRUTHS.get(key, key) if self.binary else key
        if key in self.codes:
            return self.codes[key]
        if key in MISSING_WORDS:
            return None
        # Decisions are often 0 and 1 where the labels are words.
        if self.binary and predicted and key in ("0", "1") and not any(each.isdigit() for each in self.codes):
            return int(key)
        return UNKNOWN

    def encode(self, column: pl.Series, predicted: bool = False) -> pl.Series:
        """Each cell's class as an index: null where there is none, UNKNOWN where it is no class."""
        column = _comparable(column)
        values = column.unique().drop_nulls().head(MAX_SPELLINGS)
        codes = [self.code_of(text, predicted) for text in values.cast(pl.String)]
        if len(values) <= _FEW and None not in codes:
            coded = column.is_null().cast(pl.Int16)
            for at, code in enumerate(codes):
                if code or at == 0:  # the first comparison also carries the nulls over
                    coded += (column == values[at : at + 1]).cast(pl.Int16) * code
            return coded if codes else column.cast(pl.Int16, strict=False)
        default = pl.when(pl.lit(column).is_not_null()).then(UNKNOWN)
        return pl.select(
            pl.lit(column).replace_strict(values, codes, default=default, return_dtype=pl.Int16)
        ).to_series()


def count_spellings(column: pl.Series) -> Spellings:
    counts = _comparable(column).drop_nulls().alias("value").value_counts()
    counts = counts.top_k(MAX_SPELLINGS, by="count")
    return Counter(dict(zip(counts["value"].cast(pl.String), counts["count"], strict=True)))


def _comparable(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.fill_nan(None)
    return column if column.dtype.is_integer() else column.cast(pl.String)


@dataclass(frozen=True)
class ClassSettings:
    """What a config says about the classes."""

    is_binary: bool
    label: str  # the column
    positive: str | None = None
    declared: tuple[str, ...] = ()  # the classes that have a score
    priced: tuple[str, ...] = ()  # those that the cost matrix names


@dataclass(frozen=True)
class FoundClasses:
    classes: Classes
    problems: Sequence[Problem] = ()
    notes: Sequence[Note] = ()


def find_classes(settings: ClassSettings, labels: Spellings, predictions: Spellings) -> FoundClasses:
    if settings.is_binary:
        return _two_classes(settings, labels, predictions)
    return _many_classes(settings, labels, predictions)


def _grouped(spellings: Spellings, binary: bool, declared: Iterable[str] = ()) -> dict[str, list[str]]:
    """The spellings of each class, the commonest class and spelling first."""
    groups: dict[str, Spellings] = {}
    missing = set(MISSING_WORDS) - set(map(plain, declared))
    for text, count in spellings.items():
        if (key := plain(text)) not in missing:
            groups.setdefault(_TRUTHS.get(key, key) if binary else key, Counter())[text.strip()] += count
    order = sorted(groups, key=lambda key: (-groups[key].total(), key))
    return {key: sorted(groups[key], key=lambda text: (-groups[key][text], text)) for key in order}


def _merged(groups: Mapping[str, Sequence[str]]) -> list[Note]:
    alike = [listing(texts) for texts in groups.values() if len(texts) > 1]
    return [Note("label_spelling", f"Read as one class each: {'; '.join(alike[:8])}.")] if alike else []


def _two_classes(settings: ClassSettings, labels: Spellings, predictions: Spellings) -> FoundClasses:
    label, groups = settings.label, _grouped(labels, True)
    seen = [texts[0] for texts in groups.values()]
    stated = "1" if settings.positive is None else settings.positive
    positive = _TRUTHS.get(plain(stated), plain(stated))
    others = [key for key in groups if key != positive]
    problem = None
    if settings.positive is None:
        negative = "0"
        if others and "0" not in groups and ("1" not in groups or len(groups) == 2):
            problem = f"{label} holds {listing(seen)}; set positive under [data] to the class that the score is for"
    else:
        called = [key for key in _grouped(predictions, True) if key not in (positive, "0", "1")]
        opposite = {"0": "1", "1": "0"}.get(positive)
        negative = next(iter([*others, *called]), opposite or f"not {stated}")
        if positive not in groups and len(others) > 1:
            problem = f"data.positive is {stated!r}, which {label} never holds. {suggestion(stated, seen)}"
    if problem:
        # Every value passes as a class, so that this problem is not buried under its consequences.
        codes = dict.fromkeys([*groups, *_grouped(predictions, True)], 0)
        return FoundClasses(Classes(("", ""), True, codes), [Problem(label, 1, (), problem, "positive_unknown")])
    names = (groups.get(negative, [negative])[0], groups.get(positive, [stated])[0])
    notes = _merged(groups)
    if others and positive not in groups:
        notes.append(Note("positive_absent", f"No label is {names[1]!r}: all are {names[0]!r}. Is that right?"))
    classes = Classes(names, True, {negative: 0, positive: 1})
    if any(key not in classes.codes and classes.code_of(key, True) in (0, 1) for key in _grouped(predictions, True)):
        notes.append(Note("numeric_predictions", f"A prediction of 1 was read as {names[1]!r}, and 0 as {names[0]!r}."))
    complaint = f"with a value other than {names[0]!r} and {names[1]!r}"
    if len(groups) > 2:
        complaint += ' (for more classes, set task = "multiclass"; for numbers, "regression")'
    return FoundClasses(replace(classes, complaint=complaint), notes=notes)


def _many_classes(settings: ClassSettings, labels: Spellings, predictions: Spellings) -> FoundClasses:
    declared = list(settings.declared)
    priced = {plain(name): name for name in settings.priced}
    groups = _grouped(labels + predictions, False, [*declared, *priced])
    messages, notes = [], _merged(groups)
    if declared:
        names = declared
        if len(set(map(plain, names))) < len(names):
            messages.append(f"the classes {listing(names)} differ only in their spelling")
    else:
        names = sorted({**priced, **{key: texts[0] for key, texts in groups.items()}}.values(), key=natural)
    strays = [name for key, name in priced.items() if key not in groups and not declared]
    free = [texts[0] for key, texts in groups.items() if priced and key not in priced]
    if len(names) > MAX_CLASSES:
        messages.append(f'there are more than {MAX_CLASSES:,} classes, the limit. Is the task "regression"?')
    elif strays and free:
        messages.append(f"costs.matrix names {strays[0]!r}, which never occurs. {suggestion(strays[0], free)}")
    elif free:
        notes.append(Note("unpriced_class", f"costs.matrix never names {listing(free)}, so those rows cost 0."))
    if errors := [name for name in names if not declared and _SPREADSHEET_ERROR.fullmatch(name)]:
        messages.append(f"{listing(errors)} is a spreadsheet's error, not a class; correct those cells")
    called = _grouped(predictions, False, names)
    if labels and called and not declared and not called.keys() & _grouped(labels, False, names).keys():
        spelled = listing(texts[0] for texts in called.values())
        messages.append(f"no prediction ({spelled}) is a class of the labels ({listing(labels)})")
    classes = Classes(
        tuple(names),
        False,
        {plain(name): index for index, name in enumerate(names)},
        f"with a value other than {listing(names, 12)}",
    )
    return FoundClasses(classes, [Problem(settings.label, 1, (), each, "unclear_classes") for each in messages], notes)


def natural(text: str | None) -> tuple[int, float, str]:
    """Sorts numbers by size, then text, then empty cells."""
    if text is None:
        return 2, 0.0, ""
    return (0, float(text), text) if re.fullmatch(r"-?\d{1,300}(\.\d+)?", text) else (1, 0.0, text)
