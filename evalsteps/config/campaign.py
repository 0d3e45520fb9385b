"""A retention campaign's terms, and its offers."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from evalsteps.config.fields import Amount, Number, Section, Text, as_amount

TERMS = ("offer", "contact", "acceptance", "redemption")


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
    acceptance: Amount = 1.0
    """The share of would-be leavers who take the offer and stay."""
    redemption: Amount = 1.0
    """The share of loyal customers who take the offer."""

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        _check_terms(self.amounts)
        return self

    @property
    def amounts(self) -> dict[str, float | str]:
        return {key: getattr(self, key) for key in TERMS}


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
    budget: Annotated[Number, Field(ge=0)] | None = None
    """A cap on offer plus contact, over everyone targeted."""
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
        stated = {key: getattr(self, key) for key in ("value", *TERMS) if getattr(self, key) is not None}
        return stated | ({"acceptance": self.uncertain_acceptance.mean} if self.uncertain_acceptance else {})

    @property
    def uncertain_acceptance(self) -> UncertainShare | None:
        return self.acceptance if isinstance(self.acceptance, UncertainShare) else None
