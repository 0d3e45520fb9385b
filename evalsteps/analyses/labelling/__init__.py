"""Doubts on which rows have a label. Where that depends on the model, the labelled rows misstate its figures."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evalsteps.analyses.labelling.counts import Grouped, LabelCounts
from evalsteps.analyses.labelling.shares import Contrast, contrast
from evalsteps.campaigns.trials.arms import Arms
from evalsteps.campaigns.trials.controls import trial_of
from evalsteps.config import Config
from evalsteps.config.roles import LABEL
from evalsteps.engine.intervals import z_for
from evalsteps.engine.measure import Measurement, Measurements
from evalsteps.engine.study import Analysis, Findings
from evalsteps.engine.views import Views
from evalsteps.metrics.axes import ALL_ROWS, overall
from evalsteps.metrics.built_in.trial import CONTROL
from evalsteps.metrics.rows import SAMPLE_WEIGHT, WEIGHT
from evalsteps.result import doubts
from evalsteps.result.doubts import Doubt, Ground, doubt, found_in
from evalsteps.result.rows import MODEL, PERIOD, Slice
from evalsteps.support.arrays import Array, ratio
from evalsteps.support.words import figure, slice_name
from evalsteps.table.slices import Cut, cuts_of_gates, sharing_rows_with, slice_identity

WELL_LABELLED = 0.85  # of a reference's rows
FALSE_ALARMS = 0.002  # at most, in one source whose labels are missing at random
# A gap of 5% between two groups' labelled shares moves a recall by up to 0.012. Effects are smaller than recalls.
_MATTERS, _MATTERS_BETWEEN_ARMS = 1.05, 1.01
_LEAST_SHIFT = 0.01  # in a slice's share of the rows, for its labels to matter to the figures of all rows
_WAY_OUT = "Label a random sample, or weight the labelled rows by the inverse of their chance and the others by 0."
_WAY_OUT_OF_TRIAL = "Find the missing outcomes."


def labelling_for(config: Config) -> Analysis:
    return Labelling(tuple(cut for cut in cuts_of_gates(config.gates) if cut.columns))


@dataclass(frozen=True)
class Labelling(Analysis):
    gated_cuts: tuple[Cut, ...]

    def findings(self, measurements: Measurements) -> Findings:
        notes = []
        for measured in measurements.in_use:
            notes += found_in(measured.study.population.source, self._doubts_on(measured))
        return Findings(notes=notes)

    def _doubts_on(self, measured: Measurement) -> Iterator[Doubt]:
        study, selection = measured.study, measured.passes.selection
        lacks_labels = (
            study.has_labels and LABEL in selection.reader.columns.roles and 0 < selection.unlabelled < selection.rows
        )
        labelled = 1 - selection.unlabelled / selection.rows
        is_reference = study.population.source == "reference"
        cuts = [cut.without([PERIOD]) if is_reference else cut for cut in self.gated_cuts]
        if lacks_labels and is_reference and labelled < WELL_LABELLED:
            message = (
                f"Only {figure(labelled, 'share')} of its rows have a label, and which ones do may depend on the "
                "outcome. Use a reference whose labels have all come."
            )
            yield doubt("reference_partly_labelled", message, [doubts.LABELS])
        elif lacks_labels and study.outputs:
            yield from list(_Selection(measured, cuts, arms=None).doubts()) or _doubts_on_weights(measured, labelled)
        if (controls := trial_of(study)) and measured.passes.value_of(controls).design.lacks_outcomes:
            yield from _Selection(measured, cuts, controls.arms).doubts()


def _doubts_on_weights(measured: Measurement, labelled: float) -> list[Doubt]:
    """The rows without a label may be few, and hold most of the weight."""
    weight, error = (float(each[ALL_ROWS]) for each in measured.overall.size_of(SAMPLE_WEIGHT))
    share = overall(measured.overall.models[MODEL][WEIGHT]) / weight if weight else 1.0
    chance = z_for(1 - FALSE_ALARMS / 10) * error * np.sqrt(labelled * (1 - labelled))
    if not share < min(labelled / _MATTERS, labelled - chance):
        return []
    message = (
        f"Having a label depends on the weight: {figure(labelled, 'share')} of the rows have one, and they hold "
        f"{figure(share, 'share')} of the weight. {_WAY_OUT}"
    )
    return [doubt("selective_labels", message, [doubts.LABELS])]


class _Selection:
    """The tests of one study's labels, or with `arms` of its trial's outcomes."""

    def __init__(self, measured: Measurement, gated_cuts: Sequence[Cut], arms: Arms | None) -> None:
        self._arms = arms
        self._classes = measured.passes.selection.reader.classes
        self._by_model = [Grouped.by_model(measured.passes, name, arms) for name in measured.study.outputs]
        self._sides = [*self._by_model, *([Grouped.by_arm(arms)] if arms else [])]
        self._counts = LabelCounts(measured.passes, self._sides)
        self._overall, *sliced = self._counts.views
        gated = [set(cut.columns) for cut in gated_cuts]
        self._gated = [views for views in sliced if set(views.grouping.cut.columns) in gated]
        # Each side has two tests, and each gated cut one more. Half of the false alarms are allowed to all rows.
        self._overall_alarms = FALSE_ALARMS / 2 / (2 * len(self._sides))
        self._sliced_alarms = FALSE_ALARMS / 2 / max(1, len(self._gated) * (2 * len(self._sides) + 1))
        self._complete = {
            slice_identity(views.grouping.values(place))
            for views in sliced
            for place, lacking in enumerate(self._counts.of(self._sides[0], views)[..., 0, :].sum(axis=(1, 2, 3)))
            if not lacking and place < len(views.grouping.slices)
        }

    def doubts(self) -> Iterator[Doubt]:
        for side in self._sides:
            yield from self._where_it_differs(side, _between_groups)
            if side.model:
                yield from self._where_it_differs(side, _within_groups)
        for views in self._gated:
            yield from self._between_slices(views)

    def _where_it_differs(self, side: Grouped, pairs_of: Callable[[Array], tuple[Array, Array]]) -> Iterator[Doubt]:
        """Where the labelled share differs: over all rows, or else in the gated slices that show it."""
        least_ratio = _MATTERS if side.model else _MATTERS_BETWEEN_ARMS
        for views in (self._overall, *self._gated):
            alarms = self._overall_alarms if views is self._overall else self._sliced_alarms
            counts = self._counts.of(side, views)[: len(views.grouping.slices)]
            found = contrast(*pairs_of(counts), least_ratio, alarms)  # [slice, group, test]
            if not found.differs.any():
                continue
            places, groups, _ = np.nonzero(found.differs)
            worst = np.unravel_index(np.where(found.differs, found.z, 0).argmax(), found.z.shape)
            is_within = pairs_of is _within_groups
            slices = [views.grouping.values(place) for place in set(places.tolist())]
            message = self._in_words(side, is_within, views.grouping.values(int(worst[0])), found, worst)
            yield self._doubt(
                message, self._biased(side, set(groups) if is_within else set()), sharing_rows_with(slices)
            )
            if views is self._overall:
                return

    def _between_slices(self, views: Views) -> Iterator[Doubt]:
        """Each slice's own figure is sound, and one of several slices together has the wrong mix of them."""
        counts = self._counts.of(self._sides[0], views).sum(axis=(1, 2))
        found = contrast(counts, counts.sum(axis=0) - counts, _MATTERS, self._sliced_alarms)
        rows, labelled = counts.sum(axis=(1, 2)), counts[:, 1].sum(axis=1)
        shifts = abs(ratio(labelled, labelled.sum()) - ratio(rows, rows.sum()))
        differs = found.differs[: len(views.grouping.slices)]
        if not differs.any() or shifts[found.differs].sum() < _LEAST_SHIFT:
            return
        worst, columns = int(np.where(differs, found.z[: len(differs)], 0).argmax()), set(views.grouping.cut.columns)
        message = (
            f"Having {self._noun} depends on the slice: {figure(found.share[worst], 'share')} of the rows with "
            f"{slice_name(views.grouping.values(worst))} have one, and "
            f"{figure(found.other_share[worst], 'share')} of the others."
        )
        yield self._doubt(message, self._biased(None, set()), lambda values: not columns <= values.keys())

    def _doubt(self, message: str, about: Sequence[Ground], touches: Callable[[Slice], bool]) -> Doubt:
        complete = self._complete
        return doubt(
            "selective_labels",
            f"{message} {_WAY_OUT_OF_TRIAL if self._arms else _WAY_OUT}",
            about,
            lambda values: slice_identity(values) not in complete and touches(values),
        )

    def _biased(self, side: Grouped | None, within: set[int]) -> list[Ground]:
        """A figure of one decision's rows, such as precision, is sound if those are all labelled, or at random."""
        if self._arms:
            return [doubts.OUTCOMES]
        about = [doubts.LABELLED_AT_RANDOM]
        for each in self._by_model:
            lacking = self._counts.of(each, self._overall)[0, :, :, 0].sum(axis=(1, 2))
            decisions = within if each is side else np.flatnonzero(lacking)
            about += [doubts.labelled_among(str(each.model), int(decision)) for decision in decisions]
        return about

    @property
    def _noun(self) -> str:
        return "an outcome" if self._arms else "a label"

    def _in_words(self, side: Grouped, is_within: bool, values: Slice, found: Contrast, at: tuple[np.intp, ...]) -> str:
        share, other_share = (figure(each[at], "share") for each in (found.share, found.other_share))
        where, group = f" in {slice_name(values)}" if values else "", int(at[1])
        if self._arms and not side.model:
            cause, rows = "the arm", f"the rows in {self._arms.names[group - CONTROL]!r}"
        elif side.shape[0] == 1:
            cause, rows = f"the {side.model}'s output", "the rows"
        else:
            cause, rows = f"the {side.model}'s decision", f"the rows that it calls {self._classes.names[group]!r}"
            rows = ("the rows that it leaves alone", "the rows that it flags")[group] if self._classes.binary else rows
        if is_within:
            which = "those with low values" if at[2] >= side.shape[1] else "those in one range of it"
            return (
                f"Having {self._noun} depends on the {side.model}'s output{where}: among {rows}, {share} of {which} "
                f"have one, and {other_share} of the others."
            )
        shares = f"{share} of {rows} have one, and {other_share} of the others"
        return f"Having {self._noun} depends on {cause}{where}: {shares}."


def _between_groups(counts: Array) -> tuple[Array, Array]:
    """Compares the labelled share of each decision or arm against the others. Of two, the second stands for both."""
    by_group = counts.sum(axis=2, keepdims=True)
    others = by_group.sum(axis=1, keepdims=True) - by_group
    if by_group.shape[1] == 2:
        others[:, 0] = 0
    return by_group, others


def _within_groups(counts: Array) -> tuple[Array, Array]:
    """Compares each range against the group's other ranges, and then each lower end against the upper one."""
    parts = np.concatenate([counts, counts.cumsum(axis=2)[:, :, 1:-2]], axis=2)
    return parts, counts.sum(axis=2, keepdims=True) - parts
