"""A retention campaign's terms, and its offers."""

from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from evalsteps.config.fields import Amount, Number, Section, Text, as_amount

TERMS = ("offer", "contact", "acceptance", "redemption")
Budget = Annotated[Number, Field(ge=0)]
Capacity = Annotated[int, Field(strict=True, ge=0, lt=2**53)]


class Caps(NamedTuple):
    """What a campaign may use in each wave."""

    budget: float | None = None
    capacity: int | None = None
    of_offers: tuple[tuple[str, int], ...] = ()  # the offers that have a capacity, each with it

    @property
    def are_set(self) -> bool:
        return self != NO_CAPS


NO_CAPS = Caps()


class UncertainShare(Section):
    """A beta distribution."""

    mean: Annotated[Number, Field(gt=0, lt=1)]
    """The share that you expect."""
    sd: Annotated[Number, Field(ge=1e-6)]
    """Its standard deviation."""

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        most = (self.mean * (1 - self.mean)) ** 0.5
        if self.sd >= most:
            raise ValueError(f"sd is {self.sd:g}, but a share with a mean of {self.mean:g} has one below {most:.3g}")
        return self


def _acceptance(value: Any) -> Any:
    return UncertainShare.model_validate(value) if isinstance(value, Mapping | UncertainShare) else as_amount(value)


def _stored(value: Any) -> Any:
    return value.model_dump() if isinstance(value, UncertainShare) else value


_Rate = float | str | UncertainShare
_Acceptance = Annotated[_Rate, PlainValidator(_acceptance, json_schema_input_type=_Rate), PlainSerializer(_stored)]


def _mean_of(term: _Rate) -> float | str:
    return term.mean if isinstance(term, UncertainShare) else term


def _check_terms(amounts: Mapping[str, float | str]) -> None:
    for key, amount in amounts.items():
        if key != "value" and isinstance(amount, float) and amount < 0:
            raise ValueError(f"{key} is {amount:g}, and cannot be negative")
        if key in ("acceptance", "redemption") and isinstance(amount, float) and amount > 1:
            raise ValueError(f"{key} is {amount:g}, but it is a share; write 30% as 0.3")


class Offer(Section):
    """One of several, of which each customer gets the best."""

    name: Text
    """The offer's name. It replaces a base's offer of that name."""
    offer: Amount
    """Paid when the offer is taken."""
    contact: Amount = 0.0
    """Paid for everyone targeted."""
    acceptance: _Acceptance = 1.0
    """The share of would-be leavers who take the offer and stay."""
    redemption: Amount = 1.0
    """The share of loyal customers who take the offer."""
    capacity: Capacity | None = None
    """At most so many customers get this offer."""

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        _check_terms(self.amounts)
        return self

    @property
    def amounts(self) -> dict[str, float | str]:
        return {key: _mean_of(getattr(self, key)) for key in TERMS}


class Scenario(Section):
    """Other terms, to set beside the campaign's. Those that it leaves out stay as they are."""

    name: Text
    """The scenario's name. It replaces a base's scenario of that name."""
    offer: Amount | None = None
    """Paid when the offer is taken."""
    contact: Amount | None = None
    """Paid for everyone targeted."""
    acceptance: _Acceptance | None = None
    """The share of would-be leavers who take the offer and stay."""
    redemption: Amount | None = None
    """The share of loyal customers who take the offer."""
    budget: Budget | None = None
    """A cap on offer plus contact, over everyone targeted."""
    capacity: Capacity | None = None
    """At most so many customers."""

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        _check_terms(self.amounts)
        return self

    @property
    def amounts(self) -> dict[str, float | str]:
        return {key: _mean_of(getattr(self, key)) for key in TERMS if getattr(self, key) is not None}

    def in_place_of(self, caps: Caps) -> Caps:
        return caps._replace(**self.model_dump(include={"budget", "capacity"}, exclude_none=True))


class Campaign(Section):
    """A retention offer, from which the cost matrix follows."""

    currency: Text | None = None
    """Shown beside amounts."""
    value: Amount | None = None  # only a trial's outcome can stand for it
    """Lost if the customer leaves."""
    offer: Amount | None = None  # only where there are several offers may it be left out
    """Paid when the offer is taken."""
    contact: Amount = 0.0
    """Paid for everyone targeted."""
    acceptance: _Acceptance = 1.0
    """The share of would-be leavers who take the offer and stay."""
    redemption: Amount = 1.0
    """The share of loyal customers who take the offer."""
    budget: Budget | None = None
    """A cap on offer plus contact, over everyone targeted."""
    capacity: Capacity | None = None
    """At most so many customers."""
    wave: Text | None = None
    """The column with each row's wave. The budget, a capacity and a top share hold for each."""
    treated: Text | None = None
    """After a randomised campaign: the column that says who got the offer."""
    redeemed: Text | None = None
    """The column that says who took the offer."""

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        _check_terms(self.amounts)
        return self

    @property
    def amounts(self) -> dict[str, float | str]:
        """The campaign's terms, with the mean of an uncertain acceptance."""
        return {key: _mean_of(getattr(self, key)) for key in ("value", *TERMS) if getattr(self, key) is not None}

    @property
    def uncertain_acceptance(self) -> UncertainShare | None:
        return self.acceptance if isinstance(self.acceptance, UncertainShare) else None
