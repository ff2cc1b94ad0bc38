"""A regulated point's accounts, and the budget of each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from math import ceil
from typing import NamedTuple

from memscope.c_constants import c_number
from memscope.campaign.experiment import OBSERVED, Case
from memscope.errors import BadValueError, LackingError
from memscope.inputs.units import format_time
from memscope.isolation.memguard.keys import (
    PERIODS_IN_A_SAMPLE,
    PRIORITY,
    REGULATOR,
    called_for_by,
    limits_writes,
)
from memscope.isolation.memguard.meters import TRAFFIC, RegulatorPlan, plan_regulator
from memscope.planner.draft import Draft
from memscope.planner.plan import Group, Isolation, Point, Timing
from memscope.planner.ties import Values
from memscope.planner.variants import blaming

_HIGHEST_RATE = c_number("MS_HIGHEST_RATE")
_SHORTEST_EMULATED_PERIOD = 10**7
BY_PRIORITY = c_number("MS_BY_PRIORITY")
_WEIGHT_AT_NICE_0 = c_number("MS_WEIGHT_AT_NICE_0")
_ADD_A_TOTAL = 'Add regulator = { guaranteed = "1200 MB/s" }, or the like.'


def _rate_text(rate: float) -> str:
    return f"{rate / 1e6:.6g} MB/s"


class Account(NamedTuple):
    """What has a budget: one CPU, or a program wherever it runs."""

    role: str
    cpus: tuple[int, ...]
    follows: bool


class Budget(NamedTuple):
    """Of one account, as `struct ms_budget`."""

    rate: int
    write_rate: int
    weight: int


class Phase(NamedTuple):
    first_sample: int
    reclaim: bool
    best_effort: str
    rates: tuple[int, ...]
    """Bytes a second for each account; 0 is no limit."""
    write_rates: tuple[int, ...] = ()
    """The same for writes alone. Empty unless its case has a `write_budget`."""
    weights: tuple[int, ...] = ()
    divided: int = 0
    """Only if a weight follows a priority: the module then divides this rate, and `rates` hold for nice 0."""

    @property
    def budgets(self) -> list[Budget]:
        none = (0,) * len(self.rates)
        return list(map(Budget, self.rates, self.write_rates or none, self.weights or none))


@dataclass(frozen=True, kw_only=True)
class Regulation(Isolation):
    mechanism: str = "memguard"
    period: int
    counts: str
    accounts: tuple[Account, ...]
    phases: tuple[Phase, ...]
    """One, or in a timeline one for each case."""
    plan: RegulatorPlan = field(compare=False, repr=False)
    """The same at every point."""

    @property
    def has_write_budgets(self) -> bool:
        return any(phase.write_rates for phase in self.phases)

    @property
    def counted(self) -> tuple[str, ...]:
        """The kinds of traffic that take a counter."""
        return TRAFFIC["both" if self.has_write_budgets else self.counts]

    @property
    def traffic(self) -> list[str]:
        """What it counts, in words."""
        return [meter.description for meter in self.plan.meters if meter.traffic in self.counted]


def regulation_of(point: Point) -> Regulation | None:
    return next((each for each in point.isolations if isinstance(each, Regulation)), None)


def regulate(draft: Draft, case: Case, values: Mapping[str, Values], groups: Sequence[Group]) -> Regulation:
    """`values` has those of the regulator, and of each role that runs."""
    settings = values[REGULATOR]
    writer = limits_writes(case.settings)
    if writer and settings["counts"] == "writes":
        with blaming(case, writer, "write_budget"):
            raise BadValueError(
                'with counts = "writes", `budget` is already the limit on writes',
                'Use `budget` alone, or counts = "reads".',
            )
    traffic = "both" if writer else settings["counts"]
    with blaming(case, *(called_for_by(case.settings) or ("", REGULATOR))):
        plan = draft.once(
            (REGULATOR, traffic), lambda: plan_regulator(draft.machine, draft.conditions, draft.port, traffic)
        )
    accounts = [
        account
        for group in groups
        if group.role in values
        for account in _accounts(group, values[group.role], groups[0])
    ]
    phase = _phase(case, [account.role for account in accounts], values, plan)
    if draft.machine.emulated and settings["period"] < _SHORTEST_EMULATED_PERIOD:
        with blaming(case, REGULATOR, "period"):
            raise LackingError(
                f"{format_time(settings['period'])} leaves an emulated CPU no time between interrupts",
                f'Use regulator.period = "{format_time(_SHORTEST_EMULATED_PERIOD)}" or more.',
            )
    return Regulation(
        period=settings["period"],
        counts=settings["counts"],
        accounts=tuple(accounts),
        phases=(phase if writer else phase._replace(write_rates=()),),
        plan=plan,
    )


def _accounts(group: Group, values: Values, observed: Group) -> list[Account]:
    """Even without a budget, so that what it uses is known."""
    shares = group.role != OBSERVED and set(group.cpus) & set(observed.cpus)
    if group.program and (values.get("follow") or group.program.guest or shares):
        return [Account(group.role, cpus, follows=True) for cpus in group.instances]
    return [Account(group.role, (cpu,), follows=False) for cpu in group.cpus]


def _phase(case: Case, roles: Sequence[str], values: Mapping[str, Values], plan: RegulatorPlan) -> Phase:
    """`roles` has each account's. A weight comes before a budget, so that a case can replace that."""
    settings = values[REGULATOR]
    weights = [values[role]["weight"] or 0 for role in roles]
    fixed = [None if values[role]["weight"] else _amount(case, role, "budget", values) for role in roles]
    plain = [_WEIGHT_AT_NICE_0 if weight == PRIORITY else weight for weight in weights]
    rates = _rates(case, fixed, plain, settings["guaranteed"])
    write_rates = [_amount(case, role, "write_budget", values) for role in roles]
    for role, rate, write_rate in zip(roles, rates, write_rates, strict=True):
        with blaming(case, role, "weight" if values[role]["weight"] else "budget"):
            _check_rate(rate, settings["period"], plan)
        with blaming(case, role, "write_budget"):
            _check_rate(write_rate, settings["period"], plan)
    phase = Phase(0, settings["reclaim"], settings["best_effort"], _bounded(rates), _bounded(write_rates))
    if PRIORITY not in weights:
        return phase
    return phase._replace(
        weights=tuple(BY_PRIORITY if weight == PRIORITY else weight for weight in weights),
        divided=settings["guaranteed"] - sum(filter(None, fixed)),
    )


def _bounded(rates: Sequence[int | None]) -> tuple[int, ...]:
    return tuple(min(rate or 0, _HIGHEST_RATE) for rate in rates)


def _amount(case: Case, role: str, key: str, values: Mapping[str, Values]) -> int | None:
    """In bytes a second."""
    asked, guaranteed = values[role][key], values[REGULATOR]["guaranteed"]
    if not isinstance(asked, Fraction):
        return asked if isinstance(asked, int) else None
    if guaranteed is None:
        with blaming(case, role, key):
            raise BadValueError("a percentage needs a total", _ADD_A_TOTAL)
    return int(asked * guaranteed)


def _rates(
    case: Case, fixed: Sequence[int | None], weights: Sequence[int], guaranteed: int | None
) -> list[int | None]:
    taken = sum(filter(None, fixed))
    with blaming(case, REGULATOR, "guaranteed"):
        if guaranteed is None and any(weights):
            raise BadValueError("weights need a total to divide", _ADD_A_TOTAL)
        if guaranteed is not None and taken > guaranteed:
            raise BadValueError(
                f"the budgets add up to {_rate_text(taken)}, which is more than {_rate_text(guaranteed)}",
                "Lower them, or remove this key.",
            )
    return [
        ((guaranteed or 0) - taken) * weight // sum(weights) if weight else rate
        for weight, rate in zip(weights, fixed, strict=True)
    ]


def _check_rate(rate: int | None, period: int, plan: RegulatorPlan) -> None:
    if rate is None:
        return
    if rate < plan.least_rate:
        raise LackingError(
            f"with {_rate_text(rate)}, a program would hardly get anywhere on this machine",
            f"Use {_rate_text(plan.least_rate)} or more.",
        )
    if rate // 1000 * period < plan.least_budget * 10**6:
        needed = ceil(plan.least_budget * 10**3 / (rate // 1000)) * 1000
        raise BadValueError(
            f"{_rate_text(rate)} leaves less than {plan.least_budget} bytes for each period",
            f'Use a larger budget, or a period of "{needed // 1000} us" or more.',
        )


def check_length(case: Case, regulation: Regulation, timing: Timing) -> None:
    """A program's sample lasts as long as it does; the results flag one that was too short."""
    least = PERIODS_IN_A_SAMPLE * regulation.period
    if timing.passes or 0 < timing.duration < least:
        with blaming(case, "", "passes" if timing.passes else "duration"):
            raise BadValueError(
                f"a regulated sample spans at least {PERIODS_IN_A_SAMPLE} periods"
                f" of {format_time(regulation.period)}",
                f'Use duration = "{least / 1e6:.12g} ms" or more, or leave the key out.',
            )
