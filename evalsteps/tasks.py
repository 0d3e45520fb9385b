"""What a model predicts, and what follows from that. Other code asks a task what it has, and not what it is called."""

from enum import StrEnum

ALWAYS = "always_"  # and a class: a baseline of a multiclass task
TREAT_ALL, TREAT_NONE = "treat_all", "treat_none"
ALWAYS_MEAN, ALWAYS_MEDIAN, BEST_CONSTANT = "always_mean", "always_median", "best_constant"


class Task(StrEnum):
    """What the model predicts."""

    BINARY = "binary"
    MULTICLASS = "multiclass"
    REGRESSION = "regression"

    def __repr__(self) -> str:
        return repr(self.value)

    @property
    def has_classes(self) -> bool:
        """Whether the label is a class, and not a number."""
        return self is not Task.REGRESSION

    @property
    def has_named_classes(self) -> bool:
        """Whether formulas, costs and baselines call a class by its name, and not 1 or 0."""
        return self is Task.MULTICLASS

    @property
    def has_policy(self) -> bool:
        """Whether each row is treated or left alone. Thresholds, rules, campaigns, trials and estimates need that."""
        return self is Task.BINARY

    @property
    def outputs(self) -> tuple[str, ...]:
        """The keys of [model] that name its columns. A model needs one of them."""
        return {
            Task.BINARY: ("score", "prediction"),
            Task.MULTICLASS: ("prediction", "scores"),
            Task.REGRESSION: ("prediction",),
        }[self]

    @property
    def plain_metric(self) -> str:
        """The mean over rows that stands for the model's quality where nothing is priced."""
        return "accuracy" if self.has_classes else "mae"

    def baselines(self, classes: tuple[str, ...]) -> list[str]:
        """The names of the built-in ways to do without a model."""
        return {
            Task.BINARY: [TREAT_ALL, TREAT_NONE],
            Task.MULTICLASS: [ALWAYS + name for name in classes],
            Task.REGRESSION: [ALWAYS_MEAN, ALWAYS_MEDIAN, BEST_CONSTANT],
        }[self]
