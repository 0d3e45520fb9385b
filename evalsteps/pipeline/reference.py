"""The reference data: loaded with no more demands than its use makes, and evaluated for gates that compare with it."""

from evalsteps import metrics
from evalsteps.config import Config
from evalsteps.config.roles import PERIOD, declared_roles
from evalsteps.load import Dataset, Request, load, wanted_by
from evalsteps.support.bad_data import BadData, blaming
from evalsteps.support.spill import Spill
from evalsteps.support.workers import Workers
from evalsteps.validate.columns import wanted_columns


def config_for_reference(config: Config, absent: frozenset[str] = frozenset()) -> Config | None:
    """What to evaluate on the reference, if any gate compares with it. `absent` are the columns that it lacks."""
    timeless = (PERIOD,) if config.data.period else ()
    gates = [
        gate.model_copy(
            update={
                "versus": None,
                "worse_by_at_most": None,
                "better_by_at_least": None,
                "relative": False,
                "min": 0.0,
                "max": None,
                "by": tuple(name for name in gate.by if name not in timeless),
                "where": {name: value for name, value in gate.where.items() if name not in timeless},
            }
        )
        for gate in config.gates
        if gate.versus == "reference"
    ]
    if not gates:
        return None
    data = {"slices": (), "own_schema": None, "time": None, "window": None, "period": None}
    data |= {"id": ()} if absent & set(config.data.id) else {}
    data |= {key: None for key in ("weight", "cluster") if getattr(config.data, key) in absent}
    changes = {"data": config.data.model_copy(update=data), "gates": tuple(gates), "champion": None, "labels": None}
    needs = {metrics.find(gate.metric, config.task).needs for gate in gates}
    if not (needs & {"costs", "campaign", "treated"} or config.model.policy or config.budget is not None):
        changes |= {"costs": None, "campaign": None, "baselines": ()}
    elif config.campaign and config.campaign.treated in absent:
        changes["campaign"] = config.campaign.model_copy(update={"treated": None, "redeemed": None})
    return config.model_copy(update=changes)


def load_reference(config: Config, spill: Spill, workers: Workers) -> Dataset | None:
    roles = declared_roles(config)
    needed = [role for key, role in roles.items() if key.startswith("drift:")]
    drift_slices = {
        name for gate in config.gates if metrics.drifting_column(gate.metric) for name in (*gate.by, *gate.where)
    }
    needed += [roles[f"slice:{name}"] for name in drift_slices if not (name == PERIOD and config.data.period)]
    # Whatever describes the sampling may be absent, since a reference is often a plain validation set.
    lenient = config_for_reference(config, frozenset(wanted_columns(config)))
    needed += [role for role in declared_roles(lenient).values() if role.purpose != "unused"] if lenient else []
    if not (config.reference and needed):
        return None
    wanted = wanted_columns(config)
    if config.data.period:
        wanted.pop(PERIOD, None)
    required = wanted_by(read for role in needed for read in role.recipe(config.derived).reads)
    with blaming("reference"):
        request = Request(
            config.reference, "reference", wanted, spill, workers, frozenset(wanted.keys() - required.keys())
        )
        dataset = load(request, config.folder)
        if dataset.problems:
            raise BadData(*dataset.problems)
    return dataset
