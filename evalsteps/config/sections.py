"""The config's sections, each with the checks that need nothing outside it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PrivateAttr, WithJsonSchema, model_validator

from evalsteps.config.auditing import Alert, HistorySettings, Outage, Schedule, Waiver
from evalsteps.config.campaign import Campaign, Caps, Offer, Scenario
from evalsteps.config.drift import DriftSettings
from evalsteps.config.fields import (
    Amount,
    Cell,
    Day,
    Delay,
    Encoding,
    Flag,
    Formula,
    Location,
    Names,
    Section,
    Share,
    Span,
    Text,
    Variable,
    Zone,
    cell_text,
)
from evalsteps.config.gate import Gate
from evalsteps.config.model import Model
from evalsteps.config.trial import Trial
from evalsteps.formulas.aggregates import metric_formula
from evalsteps.metrics import Catalog, drifting_column
from evalsteps.metrics.built_in.drift import EVERY_COLUMN
from evalsteps.metrics.own import OwnMetric
from evalsteps.result import leading
from evalsteps.result.doubts import DoubtCode
from evalsteps.result.rows import CHAMPION, MODEL
from evalsteps.support.spellings import LabelRule
from evalsteps.tasks import Task

CELLS = ("tn", "fp", "fn", "tp")  # in the order of 2 * actual + predicted


class Source(Section):
    """Where a table is, and how to read it where that cannot be detected."""

    path: Location | None = None
    """A file, a folder, a glob or a URL in object storage. A relative one starts at this file."""
    url_env: Variable | None = None
    """The environment variable that holds a database's URL."""
    query: Text | None = None
    """The SQL that selects the rows from that database."""
    filter: Formula | None = None
    """A formula. Only the rows of which it is true are used."""
    separator: Annotated[Text, Field(pattern=r"^[\t -!#-~]$")] | None = None
    """The character between cells. Detected by default."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Detected by default."""
    encoding: Encoding | None = None
    """A text file's encoding. Detected by default."""
    sheet: Text | Annotated[int, Field(strict=True, ge=1)] | None = None
    """A workbook's sheet, by name or by number from 1."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.path and (self.url_env or self.query):
            raise ValueError("give either path, or url_env with query")
        if bool(self.url_env) != bool(self.query):
            raise ValueError("url_env and query go together")
        return self


class Data(Source):
    label: Text | None = None
    """The column that says what really happened."""
    positive: Cell | None = None
    """The positive class, unless the labels are 0 and 1, or true and false."""
    match_case: Flag | None = None
    """Whether a and A are two classes."""
    missing: tuple[Cell, ...] | None = None
    """The words for no label, in place of NA, N/A, NaN and null."""
    id: Names = ()
    """A column or several, unique together."""
    weight: Text | None = None
    """The column of sampling weights."""
    cluster: Text | None = None
    """Rows with one value in this column are not independent."""
    slices: tuple[Annotated[Names, Field(min_length=1)], ...] = ()
    """Columns to report by, single or crossed: ["tier", ["tier", "region"]]."""
    min_label_coverage: Share = 1.0
    """With a smaller share of rows labelled, the data is invalid."""
    # `schema` is a method of pydantic's models.
    own_schema: Annotated[Text, Field(pattern=r"^\w+(\.\w+)*:\w+$")] | None = Field(None, alias="schema")
    """A pandera schema of your own, as "module:Name"."""
    time: Text | None = None
    """The column that says when each row was scored."""
    window: Span | None = None
    """The span that ends with the as-of day, such as "30d". In d, w, mo, q or y."""
    period: Span | None = None
    """The span to report by, such as "1w". In d, w, mo, q or y."""
    date_format: Text | None = None
    """A strftime pattern. Detected by default."""
    timezone: Zone = "UTC"
    """The zone whose days count."""

    @property
    def label_rule(self) -> LabelRule:
        return LabelRule(self.match_case, None if self.missing is None else tuple(map(cell_text, self.missing)))

    @model_validator(mode="after")
    def _has_a_time(self) -> Self:
        for key in ("window", "period", "date_format"):
            if getattr(self, key) and not self.time:
                raise ValueError(f"{key} needs time, the column that says when each row was scored")
        if self.date_format and "%" not in self.date_format:
            raise ValueError('date_format must be a strftime pattern, such as "%Y-%m-%d"')
        return self


class Reference(Source):
    """Without a source, the rows are passed from Python."""

    label: Text | None = None
    """The reference's own label column, by default data.label."""


class Training(Source):
    """Without a source, the rows are passed from Python."""


class Labels(Source):
    on: Names = ()
    """The columns to join on, by default data.id."""
    mature_after: Delay | None = None
    """How long an outcome takes to be known, such as "90d"."""
    first_due: Day | None = None
    """A date. Before that as-of day, having no labels yet is no fault."""

    @property
    def apart(self) -> bool:
        """Without a source, the labels are passed from Python, or else are among the predictions."""
        return bool(self.path or self.url_env)


class Costs(Section):
    currency: Text | None = None
    """Shown beside amounts."""
    tp: Amount | None = None
    """The cost of a positive row that is predicted positive."""
    fp: Amount | None = None
    """The cost of a negative row that is predicted positive."""
    fn: Amount | None = None
    """The cost of a positive row that is predicted negative."""
    tn: Amount | None = None
    """The cost of a negative row that is predicted negative."""
    matrix: dict[Text, dict[Text, Amount]] | None = None
    """Multiclass: { ACTUAL = { PREDICTED = amount } }."""
    over: Amount | None = None
    """Regression: the cost of each unit that is predicted too much."""
    under: Amount | None = None
    """Regression: the cost of each unit that is predicted too little."""

    @model_validator(mode="after")
    def _has_a_cost(self) -> Self:
        if not self.cells and not self.per_error and not any((self.matrix or {}).values()):
            raise ValueError(
                "names no cost; give tp, fp, fn or tn (for multiclass, matrix; for regression, over and under)"
            )
        for key, amount in self.per_error.items():
            if isinstance(amount, float) and amount < 0:
                raise ValueError(f"{key} is {amount:g}, and cannot be negative")
        return self

    @property
    def per_error(self) -> dict[str, float | str]:
        return {key: getattr(self, key) for key in ("over", "under") if getattr(self, key) is not None}

    @property
    def cells(self) -> dict[str, float | str]:
        return {cell: getattr(self, cell) for cell in CELLS if getattr(self, cell) is not None}


class Baseline(Section):
    name: Text
    """The baseline's name. It replaces a base's baseline of that name."""
    rule: Formula | None = None
    """A formula that says whom it treats."""
    cost_per_row: Amount | None = None
    """Instead of a rule: a known cost, such as last year's."""
    prediction: Text | None = None
    """In a regression: the column with the forecast to beat."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(each is not None for each in (self.rule, self.cost_per_row, self.prediction)) != 1:
            raise ValueError("needs either rule or cost_per_row, or in a regression prediction")
        return self


class MetricSettings(Section):
    """A metric of one's own."""

    formula: Text
    """Arithmetic on sum(...) and mean(...) of the rows."""
    better: Literal["higher", "lower"]
    """Which direction is good."""
    meaning: Text | None = None
    """What reports say of it."""


class ExplainSettings(Section):
    metric: Text | None = None
    """The mean over rows whose causes are sought."""
    columns: Annotated[Names, Field(min_length=1)] | None = None
    """The columns to look at, by default those of [drift], else of data.slices."""


class Compute(Section):
    exact: Flag = False
    """Never approximate."""
    dask: Annotated[Text, Field(pattern=r"^(local|(tcp|tls)://[^@/\s]+)$")] | None = None
    """"local", or the address of a Dask scheduler."""


class Config(Section):
    """A whole config, with the keys of the TOML file. Paths in one built in Python start at the working directory."""

    name: Text = "evaluation"
    """The audit's identity, by default the file's stem. Required with a history.path. Never inherited."""
    task: Annotated[Task, WithJsonSchema({"type": "string", "enum": list(map(str, Task))})] = Task.BINARY
    """What the model predicts."""
    runbook: Text | None = None
    """Who owns the audit, and what to do about a breach. Alerts and the overview show it."""
    data: Data = Field(default_factory=Data)
    """Where the predictions are, and what their columns are for."""
    columns: dict[Text, Amount] = Field(default_factory=dict)
    """Derived columns: a formula for each name."""
    model: Model
    """The model's outputs, and how they become decisions."""
    candidates: dict[Text, Model] | None = None
    """Instead of [model]: several, by name, of which the best that passes is chosen."""
    choose_by: Text | None = None
    """The metric by which a candidate is chosen. By default savings, where there are costs."""
    champion: Model | None = None
    """Another model on the same rows, to compare with."""
    costs: Costs | None = None
    """What each outcome costs per row, as a number or a formula."""
    campaign: Campaign | None = None
    """A retention offer, from which the costs follow. It stands instead of [costs]."""
    offers: tuple[Offer, ...] | None = None
    """Several offers, of which each customer gets the best."""
    scenarios: tuple[Scenario, ...] | None = None
    """Other terms for the campaign, side by side. They change no gate."""
    trial: Trial | None = None
    """A randomised campaign that has run."""
    baselines: tuple[Baseline, ...] = ()
    """What you could do without the model, beside treating everyone and no one."""
    metrics: dict[Text, MetricSettings] | None = None
    """Metrics of your own, by name."""
    gates: tuple[Gate, ...] = ()
    """The limits that decide the verdict."""
    waivers: tuple[Waiver, ...] | None = None
    """Known breaches that fail no run for now."""
    outages: tuple[Outage, ...] | None = None
    """Days whose rows are known to be bad."""
    labels: Labels | None = None
    """Outcomes that arrive late, or apart from the predictions."""
    reference: Reference | None = None
    """The rows that drift and versus = "reference" compare with."""
    training: Training | None = None
    """The ids, or the clusters, that the model was fitted on."""
    drift: DriftSettings | None = None
    """The columns that are watched for drift."""
    explain: ExplainSettings | None = None
    """Looks for the segments that made a metric worse."""
    schedule: Schedule = Field(default_factory=Schedule)
    """When the audit is due."""
    alerts: tuple[Alert, ...] = ()
    """The channels that hear of a breach."""
    history: HistorySettings = Field(default_factory=HistorySettings)
    """Where runs are kept."""
    compute: Compute = Field(default_factory=Compute)
    """How the figures are computed."""

    _folder: Path = PrivateAttr(default_factory=Path)
    _folders: dict[str, Path] = PrivateAttr(default_factory=dict)
    _drift_columns: tuple[str, ...] = PrivateAttr(default=())
    _candidate: str | None = PrivateAttr(default=None)

    @model_validator(mode="before")
    @classmethod
    def _trials_and_candidates_need_no_model(cls, settings: Any) -> Any:
        if not isinstance(settings, dict) or settings.get("model") is not None:
            return settings
        needs_none = settings.get("trial") is not None or settings.get("candidates") is not None
        return settings | {"model": Model()} if needs_none else settings

    @property
    def folder(self) -> Path:
        """The folder of the config's own file. For a path in it, see `folder_of`."""
        return self._folder

    def folder_of(self, what: str) -> Path:
        """Where a relative path of a source's section, of "schema" or of "history" starts: a base may state it."""
        return self._folders.get(what, self._folder)

    @property
    def sources(self) -> dict[str, Source]:
        """The sections that say where rows are, by name."""
        named = {"data": self.data, "labels": self.labels, "reference": self.reference, "training": self.training}
        return {section: source for section, source in named.items() if source}

    @property
    def has_drift_columns(self) -> bool:
        """Whether it has [drift], or a gate such as `psi[*]`."""
        return self.drift is not None or any(drifting_column(gate.metric) == EVERY_COLUMN for gate in self.gates)

    @property
    def drift_columns(self) -> tuple[str, ...]:
        """The columns of [drift], with "all" spelt out. A run finds them before it declares its analyses.

        They are the reference's, so the data may lack some, and some may prove to be free text. A candidate does not
        answer for the outputs of the others.
        """
        if self._candidate is None:
            return self._drift_columns
        others = {column.casefold() for each in (self.candidates or {}).values() for column in each.columns}
        others -= {column.casefold() for each in self.models.values() for column in each.columns}
        return tuple(column for column in self._drift_columns if column.casefold() not in others)

    def watching(self, columns: Sequence[str]) -> Self:
        """A copy with these `drift_columns`."""
        copy = self.model_copy()
        copy._drift_columns = tuple(columns)
        return copy

    @property
    def models(self) -> dict[str, Model]:
        """The models by name, the judged one first. Empty for a trial without a model."""
        if self.trial and self.model == Model():
            return {}
        return {MODEL: self.model} | ({CHAMPION: self.champion} if self.champion else {})

    @property
    def candidate(self) -> str | None:
        """The candidate that stands as the model."""
        return self._candidate

    def judging(self, candidate: str) -> Self:
        """A copy with that candidate as its model."""
        copy = self.model_copy(update={"model": (self.candidates or {})[candidate].under(f"candidates.{candidate}")})
        copy._candidate = candidate
        return copy

    @property
    def for_each_candidate(self) -> list[Self]:
        """The configs that have one model each. Without candidates, that is this one."""
        return [self.judging(name) for name in self.candidates] if self.candidates else [self]

    @property
    def chosen_by(self) -> str | None:
        """The metric by which a candidate is chosen, with its default."""
        if not self.candidates:
            return None
        return self.choose_by or (leading.SAVINGS_SHARE if self.priced else None)

    @property
    def named_models(self) -> dict[str, Model]:
        """Every model that the config states: the candidates or else "model", and "champion"."""
        if not self.candidates:
            return self.models
        candidates = {name: each.under(f"candidates.{name}") for name, each in self.candidates.items()}
        return candidates | ({CHAMPION: self.champion} if self.champion else {})

    def with_thresholds(self, thresholds: Mapping[str, float]) -> Self:
        """A copy in which these of the `named_models` have a number in place of their target."""
        stated = self.named_models
        models = stated | {name: stated[name].model_copy(update={"threshold": cut}) for name, cut in thresholds.items()}
        update: dict[str, Any] = {CHAMPION: models.pop(CHAMPION)} if self.champion else {}
        return self.model_copy(update=update | ({"candidates": models} if self.candidates else models))

    @property
    def accepted_doubts(self) -> frozenset[DoubtCode]:
        """A choice, a threshold and a list have no `accept` of their own, and go by that of any gate."""
        return frozenset(code for gate in self.gates for code in gate.accept or ())

    @property
    def reference_label(self) -> str | None:
        return (self.reference.label if self.reference else None) or self.data.label

    @property
    def catalog(self) -> Catalog:
        return Catalog(self.task, [self.own_metric(name) for name in self.metrics or ()])

    def own_metric(self, name: str) -> OwnMetric:
        """Raises FormulaError."""
        stated = (self.metrics or {})[name]
        return OwnMetric(
            name=name,
            formula=metric_formula(stated.formula, self.derived, has_named_classes=self.task.has_named_classes),
            direction=1 if stated.better == "higher" else -1,
            meaning=stated.meaning,
            task=self.task,
            label_rule=self.data.label_rule,
            has_label=self.data.label is not None,
        )

    @property
    def derived(self) -> dict[str, str]:
        return {name: str(formula) for name, formula in self.columns.items()}

    @property
    def has_trial(self) -> bool:
        return bool(self.trial or (self.campaign and self.campaign.treated))

    @property
    def outcome(self) -> str | None:
        return self.trial.outcome if self.trial else None

    @property
    def lacks_value(self) -> bool:
        """Whether a campaign states no value for a customer. It can then be measured, but not projected."""
        return self.campaign is not None and self.campaign.value is None

    @property
    def priced(self) -> bool:
        return self.costs is not None or self.campaign is not None

    @property
    def caps(self) -> Caps:
        of_offers = tuple((offer.name, offer.capacity) for offer in self.offers or () if offer.capacity is not None)
        return Caps(self.campaign.budget, self.campaign.capacity, of_offers) if self.campaign else Caps()

    @property
    def wave(self) -> str | None:
        return self.campaign.wave if self.campaign else None

    @property
    def strata(self) -> tuple[str, ...]:
        """The columns within which a trial's shares were the same."""
        return tuple(dict.fromkeys(filter(None, (*self.trial.strata, self.wave)))) if self.trial else ()

    @property
    def currency(self) -> str:
        priced = self.costs or self.campaign
        return (priced.currency if priced else None) or ""

    def resolved(self) -> dict[str, Any]:
        """Every setting in force, defaults included, as JSON."""
        return self.model_dump(mode="json", exclude_none=True, by_alias=True)
