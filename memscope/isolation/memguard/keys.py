"""The regulator's keys."""

from typing import Annotated, cast

from pydantic import Field, StrictBool

from memscope.activities.kind import kind_of
from memscope.c_constants import c_member
from memscope.campaign.activity import SWITCH, UNSET, parse_budget
from memscope.campaign.experiment import Settings
from memscope.campaign.keys import Key
from memscope.campaign.sweep import Sweep, single
from memscope.errors import BadValueError
from memscope.inputs.units import fold, parse_time
from memscope.inputs.validation import Table
from memscope.inputs.values import one_of, time_between, whole_number

REGULATOR = "regulator"
BEST_EFFORT = {
    "off": c_member("MS_NO_BEST_EFFORT"),
    "spare": c_member("MS_SPARE"),
    "proportional": c_member("MS_PROPORTIONAL"),
}
PERIODS_IN_A_SAMPLE = 50
"""A sample's ends fall anywhere in a period, so its rate is right to one part in this many."""
_period = time_between("100 us", "100 ms")


def _best_effort(value: object) -> str:
    if value is True:
        raise BadValueError("there are two best-effort policies", 'Write "spare" or "proportional".')
    return "off" if value is False else one_of("policy", *BEST_EFFORT)(value)


class Regulator(Table):
    """With this table, every budget of the experiment is enforced from the PMU."""

    period: Annotated[Sweep, Key(_period, doubles=True, unit="ns", examples=("1 ms",))] = Field(
        single(parse_time("1 ms")), description="Budgets are renewed this often."
    )
    counts: Annotated[Sweep, Key(one_of("traffic", "reads", "writes", "both"))] = Field(
        single("reads"), description="The traffic that budgets limit: reads, writes or both."
    )
    reclaim: Annotated[Sweep, SWITCH] = Field(
        single(False), description="Lends budget that is predicted to go unused."
    )
    best_effort: Annotated[Sweep, Key(_best_effort, examples=tuple(BEST_EFFORT))] = Field(
        single("off"), description="What happens once every guarantee is met: off, spare or proportional."
    )
    guaranteed: Annotated[Sweep, Key(parse_budget, doubles=True, unit="MB/s", examples=("1200 MB/s",))] = (
        Field(
            UNSET,
            description="What the memory delivers under any load. Weights divide what rates leave of it.",
        )
    )

    def sweeps(self) -> dict[str, Sweep]:
        return {key: getattr(self, key) for key in type(self).model_fields}


def _weight(value: object) -> int | None:
    return None if fold(value) == "none" else whole_number(1, 1000)(value)


class ActivityKeys(Table):
    weight: Annotated[Sweep, Key(_weight, step=1, unset="none")] = Field(
        UNSET, description="In place of a budget: each CPU's part in the regulator's guaranteed total."
    )


class ExperimentKeys(Table):
    regulator: Regulator = Field(Regulator(), description="Enforces the budgets from the PMU.")
    timeline: StrictBool = Field(
        False, description="Runs the cases in order, without stopping the activities."
    )


def keys_of(settings: Settings) -> ExperimentKeys:
    return cast(ExperimentKeys, settings)


def called_for_by(settings: Settings) -> tuple[str, str] | None:
    """The role and the key that need the regulator. A loop's budget alone does not: it can pace itself."""
    if REGULATOR in settings.model_fields_set:
        return "", REGULATOR
    if keys_of(settings).timeline:
        return "", "timeline"
    for role, activity in settings.roles.items():
        keys = ("weight",) if kind_of(activity).paces_itself else ("budget", "weight", "follow")
        for key, sweep in activity.sweeps().items():
            if key in keys and set(sweep.items) - {None, "none", False}:
                return role, key
    return None
