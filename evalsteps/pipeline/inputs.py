"""The loading step: the predictions with their labels, cut to the window, and the reference beside them."""

import datetime
from dataclasses import dataclass, replace
from typing import Any

from evalsteps.config import Config
from evalsteps.config.roles import PERIOD, declared_roles
from evalsteps.formulas.compiler import Kind
from evalsteps.load import Dataset, Request, load
from evalsteps.load.dataset import Input
from evalsteps.pipeline.reference import load_reference
from evalsteps.result.untyped import Row
from evalsteps.support.bad_data import BadData, blaming
from evalsteps.support.spill import Spill
from evalsteps.support.workers import Workers
from evalsteps.validate import window
from evalsteps.validate.columns import wanted_columns
from evalsteps.validate.labels import join_labels
from evalsteps.validate.own_schema import import_schema

_ID: frozenset[Kind] = frozenset({"raw"})


@dataclass(frozen=True)
class Gathered:
    judged: Dataset
    recent: Dataset | None  # for drift, which need not wait for labels
    reference: Dataset | None
    inputs: dict[str, tuple[Input, ...]]  # by section
    window: Row | None


def gather(
    config: Config, data: Any, as_of: datetime.date, spill: Spill, workers: Workers, for_targets: bool = False
) -> Gathered:
    """For a list of targets, no outcome need be known and none is waited for."""
    if own := config.data.own_schema:
        import_schema(own, config.folder)  # a mistake in it is the config's, so it comes before the data
    roles, wanted, inputs = declared_roles(config), wanted_columns(config), {}

    def columns_of(*keys: str) -> list[str]:
        return [read.name for key in keys if key in roles for read in roles[key].recipe(config.derived).reads]

    if config.data.period and PERIOD not in columns_of("time"):
        wanted.pop(PERIOD, None)
    optional = frozenset(columns_of("label", "campaign.treated", "campaign.redeemed") if for_targets else ())
    labels = None
    if config.labels and config.labels.apart and not for_targets:
        on, outcome = config.labels.on or config.data.id, columns_of("label")
        asked = dict.fromkeys(on, _ID) | {name: wanted[name] for name in outcome}
        # A derived label may draw on both sources.
        either = frozenset(outcome if len(set(outcome)) > 1 else ())
        with blaming("labels"):
            labels = load(Request(config.labels, "labels", asked, spill, workers, either), config.folder)
            if labels.problems:
                raise BadData(*labels.problems)
        brought = [name for name in dict.fromkeys(outcome) if name not in labels.absent and name not in on]
        wanted = dict.fromkeys(on, _ID) | {name: kinds for name, kinds in wanted.items() if name not in brought}
    dataset = load(Request(config.data, "data", wanted, spill, workers, optional, bool(own)), config.folder, data)
    inputs["data"] = dataset.inputs
    if labels:
        if dataset.absent & set(on):
            raise BadData(*dataset.problems)
        dataset, inputs["labels"] = join_labels(dataset, labels, on, brought, spill), labels.inputs
    has_drift = any(key.startswith("drift:") for key in roles) and not for_targets
    judged, recent, described = dataset, dataset, None
    if config.data.time:
        windows = [window.window_of(config, as_of, mature) for mature in (not for_targets, False)[: 1 + has_drift]]
        judged, recent = (selected := window.select(config, dataset, windows, spill, workers))[0], selected[-1]
        described = window.describe(windows[0], judged.rows, dataset.rows)
    if reference := None if for_targets else load_reference(config, spill, workers):
        inputs["reference"] = reference.inputs
        judged = replace(
            judged, notes=(*judged.notes, *(replace(n, message=f"reference: {n.message}") for n in reference.notes))
        )
    return Gathered(judged, recent if has_drift else None, reference, inputs, described)
