"""Where a result's figures came from, and what was noticed on the way."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from evalsteps.result.encoding import decode, optional

OUTAGE, ESTIMATE_SUSPECT = "outage", "estimate_suspect"  # the codes of notes that reports show at the top
# The sections of a config whose change is marked in a history, by the word that marks it.
_WATCHED = {"costs": ("costs", "campaign", "baselines", "columns"), "gates": ("gates",), "policy": ("model",)}
# The first release had none of these.
_WATCHED_IF_THERE = {"costs": ("offers", "trial"), "gates": ("metrics",), "policy": ("candidates", "choose_by")}


@dataclass(frozen=True)
class Note:
    """Something to know. It changes no verdict, unless it is a doubt: see doubts.py."""

    code: str
    message: str
    is_doubt: bool | None = optional()
    summary: str | None = optional()  # the message without the cells that it quotes, where it quotes any

    @property
    def without_cells(self) -> str:
        return self.summary or self.message


@dataclass(frozen=True, kw_only=True)
class InputRow:
    """A file, a query or a frame that rows came from."""

    section: str  # of the config: "data", "labels", "reference" or "training"
    source: str
    rows: int
    bytes: int | None
    modified: str | None
    rows_left_out: int | None = None  # of `rows`, by a filter


@dataclass(frozen=True, kw_only=True)
class WindowRow:
    """The days that rows were taken from. An end that is None is open."""

    first: str | None
    last: str | None
    rows: int
    rows_outside: int

    @property
    def days(self) -> str:
        return f"from {self.first} to {self.last}" if self.first else f"up to {self.last}"


@dataclass(frozen=True, kw_only=True)
class CampaignTerms:
    """Each amount is a number or a formula."""

    value: float | str | None = None  # None where a trial's outcome stands for it
    offer: float | str | None = None  # None where there are several
    contact: float | str
    acceptance: float | str
    acceptance_sd: float | None = None
    redemption: float | str
    budget: float | None = None
    capacity: int | None = None
    wave: str | None = None
    treated: str | None = None


@dataclass(frozen=True)
class Settings:
    """What reports and the history need to know of the config that was in force. A run that had none has no keys."""

    _sections: Mapping[str, Any]

    @property
    def task(self) -> str:
        return str(self._sections.get("task", "binary"))

    @property
    def runbook(self) -> str:
        return str(self._sections.get("runbook", ""))

    @property
    def gates_waived_whole(self) -> set[str]:
        """The names of the gates that have a waiver for all their slices."""
        return {waiver["gate"] for waiver in self._sections.get("waivers", ()) if not waiver.get("where")}

    @property
    def has_weights(self) -> bool:
        return "weight" in self._sections.get("data", {})

    @property
    def has_periods(self) -> bool:
        return "period" in self._sections.get("data", {})

    @property
    def is_over_time(self) -> bool:
        """Whether the config has a schedule, a window or periods, or a gate against an earlier run."""
        has_days = not self._sections.get("data", {}).keys().isdisjoint({"window", "period"})
        has_previous = any(gate.get("versus") == "previous" for gate in self._sections.get("gates", ()))
        return has_days or has_previous or "cron" in self._sections.get("schedule", {})

    def threshold_of(self, candidate: str | None) -> float | None:
        """The threshold of that candidate, or else of the model, if one decides and it has no target."""
        model = self._sections.get("candidates", {}).get(candidate) or self._sections.get("model", {})
        is_cut = "score" in model and not model.keys() & {"top", "policy", "prediction"}
        stated = model.get("threshold", 0.5 if is_cut and model.get("score_kind") != "uplift" else None)
        return stated if isinstance(stated, int | float) else None

    @property
    def campaign(self) -> CampaignTerms | None:
        """The campaign's terms, with the mean of an uncertain acceptance."""
        if "campaign" not in self._sections:
            return None
        return _terms_in(self._sections["campaign"])

    @property
    def offers(self) -> dict[str, CampaignTerms]:
        """Where there are several: each one's terms, by its name."""
        return {offer["name"]: _terms_in(offer) for offer in self._sections.get("offers", ())}

    @property
    def costs(self) -> Mapping[str, float | str]:
        """The costs among tp, fp, fn, tn, over and under that are stated."""
        stated = self._sections.get("costs", {})
        return {cell: stated[cell] for cell in ("tp", "fp", "fn", "tn", "over", "under") if cell in stated}

    def as_text(self) -> str:
        return json.dumps(self._sections, indent=1, ensure_ascii=False) if self._sections else ""

    def digests(self, in_any_order: bool = False) -> dict[str, str]:
        """A short hash of the costs, of the gates and of the policy.

        Histories hold the hashes that earlier releases made. So a new key in those sections must be None by default,
        which leaves it out here, or an upgrade would look like a change. `in_any_order` gives hashes that
        stay the same when tables change places, as gates do when some are moved into a base.
        """
        if not self._sections:
            return {}
        digests = {}
        for word, names in _WATCHED.items():
            watched = [self._sections.get(name) for name in names]
            watched += [self._sections[name] for name in _WATCHED_IF_THERE.get(word, ()) if name in self._sections]
            if in_any_order:
                watched = [sorted(each, key=_as_json) if isinstance(each, list) else each for each in watched]
            digests[word] = hashlib.sha256(_as_json(watched).encode()).hexdigest()[:12]
        return digests


def _terms_in(section: Mapping[str, Any]) -> CampaignTerms:
    rate = section["acceptance"]
    uncertain = {"acceptance": rate["mean"], "acceptance_sd": rate["sd"]} if isinstance(rate, Mapping) else {}
    return decode(CampaignTerms, {**section, **uncertain})


def _as_json(settings: Any) -> str:
    return json.dumps(settings, sort_keys=True)
