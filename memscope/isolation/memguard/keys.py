"""The regulator's keys."""

from fractions import Fraction
from typing import Annotated, cast

from pydantic import Field, StrictBool

from memscope.activities.kind import kind_of
from memscope.c_constants import c_member
from memscope.campaign.activity import SWITCH, UNSET, parse_budget
from memscope.campaign.experiment import Settings
from memscope.campaign.keys import Key
from memscope.campaign.sweep import Range, Sweep, single
from memscope.errors import BadValueError
from memscope.inputs.units import fold, parse_time
from memscope.inputs.validation import Table
from memscope.inputs.values import one_of, or_words, time_between, whole_number
from memscope.isolation.limits import parse_limit_or_none

REGULATOR = "regulator"
PRIORITY = "priority"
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


def _weight(value: object) -> object:
    return None if fold(value) == "none" else or_words(whole_number(1, 1000), PRIORITY)(value)


class ActivityKeys(Table):
    weight: Annotated[Sweep, Key(_weight, step=1, unset="none", examples=(3, PRIORITY))] = Field(
        UNSET, description="In place of a budget: each CPU's part in the regulator's guaranteed total."
    )
    write_budget: Annotated[
        Sweep, Key(parse_limit_or_none, doubles=True, unit="MB/s", unset="none", examples=("200 MB/s", "10%"))
    ] = Field(UNSET, description="The most that each CPU may write, whatever its `budget` leaves it.")


class ExperimentKeys(Table):
    regulator: Regulator = Field(Regulator(), description="Enforces the budgets from the PMU.")
    timeline: StrictBool = Field(
        False, description="Runs the cases in order, without stopping the activities."
    )


def keys_of(settings: Settings) -> ExperimentKeys:
    return cast(ExperimentKeys, settings)


def limits_writes(settings: Settings) -> str:
    """The first role that has a `write_budget`; empty if none."""
    roles = settings.roles.items()
    return next((role for role, activity in roles if any(activity.sweeps()["write_budget"].items)), "")


def _has_a_share(sweep: Sweep) -> bool:
    return any(isinstance(item.first if isinstance(item, Range) else item, Fraction) for item in sweep.items)


def called_for_by(settings: Settings) -> tuple[str, str] | None:
    """The role and the key that need the regulator. A loop's rate alone does not: it can pace itself."""
    if REGULATOR in settings.model_fields_set:
        return "", REGULATOR
    if keys_of(settings).timeline:
        return "", "timeline"
    for role, activity in settings.roles.items():
        keys = ("weight",) if kind_of(activity).paces_itself else ("budget", "weight", "follow")
        for key, sweep in activity.sweeps().items():
            if key in keys and set(sweep.items) - {None, "none", False}:
                return role, key
        if _has_a_share(activity.sweeps()["budget"]):
            return role, "budget"
    writer = limits_writes(settings)
    return (writer, "write_budget") if writer else None
