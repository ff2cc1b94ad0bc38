"""MemGuard's regulator: the module counts each account's traffic, and throttles it at its budget."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

from memscope.build.sources import Sources, folder_digest
from memscope.c_constants import c_member, c_number
from memscope.campaign.experiment import Case, Experiment, Settings
from memscope.campaign.sweep import Sweep
from memscope.isolation.mechanism import Mechanism, Proof
from memscope.isolation.memguard import timeline
from memscope.isolation.memguard.accounts import Account, Regulation, check_length, regulate, regulation_of
from memscope.isolation.memguard.by_hand import commands_for
from memscope.isolation.memguard.keys import (
    BEST_EFFORT,
    PERIODS_IN_A_SAMPLE,
    REGULATOR,
    ActivityKeys,
    ExperimentKeys,
    called_for_by,
    keys_of,
)
from memscope.isolation.memguard.meters import TRAFFIC, regulator_sources
from memscope.isolation.memguard.usage import OF_AN_ACCOUNT, OF_WRITES, accounts_in, usage_readers
from memscope.planner.draft import Draft
from memscope.planner.plan import Cell, Group, Isolation, Plan, Point
from memscope.planner.ties import Values
from memscope.planner.values import expand
from memscope.planner.visits import Request
from memscope.results.schema import raised
from memscope.results.variables import Observation, Reader

_TRAFFIC_BITS = {"reads": 1 << c_member("MS_READS"), "writes": 1 << c_member("MS_WRITES")}
_FOLLOWS = c_number("MS_FOLLOWS")


class MemGuard(Mechanism):
    name = "memguard"
    activity_keys = ActivityKeys
    experiment_keys = ExperimentKeys
    role = REGULATOR

    def is_called_for(self, settings: Settings) -> bool:
        return called_for_by(settings) is not None

    def sweeps(self, settings: Settings) -> Mapping[str, Sweep]:
        return keys_of(settings).regulator.sweeps()

    def default_duration(self, settings: Settings) -> int:
        return PERIODS_IN_A_SAMPLE * max(cast(tuple[int, ...], expand(keys_of(settings).regulator.period)))

    def default_rounds(self, settings: Settings) -> int | None:
        return 1 if keys_of(settings).timeline else None

    def counters_taken(self, values: Mapping[tuple[str, str], Sequence[object]]) -> int:
        limits_writes = any(any(own) for (_, key), own in values.items() if key == "write_budget")
        return 2 if limits_writes or "both" in values[REGULATOR, "counts"] else 1

    def plan(
        self, draft: Draft, case: Case, values: Mapping[str, Values], groups: Sequence[Group]
    ) -> Regulation:
        return regulate(draft, case, values, groups)

    def check_point(self, draft: Draft, case: Case, point: Point) -> None:
        if regulation := regulation_of(point):
            check_length(case, regulation, point.timing)

    def joins_cases(self, experiment: Experiment) -> bool:
        return timeline.is_timeline(experiment)

    def join_cases(
        self, draft: Draft, experiment: Experiment, cells: Sequence[Cell], apart: Sequence[Point]
    ) -> list[Cell]:
        return timeline.join_cases(experiment, cells, apart, draft.groups, draft.points)

    def sources(self, isolations: Sequence[Isolation], plan: Plan) -> Iterator[Sources]:
        yield regulator_sources(cast(Regulation, isolations[0]).plan, plan.tables.cpu_limit)

    def meters(self, isolations: Sequence[Isolation]) -> Iterator[tuple[str, str]]:
        for regulation in cast(Sequence[Regulation], isolations):
            for meter in regulation.plan.meters:
                if meter.traffic in regulation.counted:
                    yield from ((meter.traffic, event.name) for _, event in meter.events)

    def proofs(self, plan: Plan) -> Iterator[Proof]:
        if any(map(regulation_of, plan.points)):
            yield Proof("regulator", "regulator", must_have_passed=False)

    def identity(self, isolation: Isolation, plan: Plan) -> tuple[tuple[object, ...], tuple[object, ...]]:
        regulation = cast(Regulation, isolation)
        accounts = [(account.role, account.cpus, account.follows) for account in regulation.accounts]
        phases = [
            (each.first_sample, each.reclaim, each.best_effort, each.rates)
            + ((each.write_rates, each.weights, each.divided) if each.write_rates or each.weights else ())
            for each in regulation.phases
        ]
        counted = (plan.machine.traffic[kind] for kind in regulation.counted)
        events = [{"event": traffic.event, "bytes": traffic.bytes} for traffic in counted]
        settings = (regulation.period, regulation.counts, accounts, phases)
        return (settings, events), (folder_digest("kmod/regulator"),)

    def section_words(self, request: Request, group: Group, cpus: tuple[int, ...]) -> dict[str, int]:
        """A program names the account that follows it, and a loop says whether its CPU may be throttled."""
        regulation, account = regulation_of(request.point), Account(group.role, cpus, bool(group.program))
        if regulation is None or account not in regulation.accounts:
            return {}
        index = regulation.accounts.index(account)
        if group.program:
            return {"account": index + 1}
        return {"held": 1} if any(any(phase.budgets[index]) for phase in regulation.phases) else {}

    def request_words(self, isolation: Isolation) -> Iterator[str]:
        """As templates/agent/budgets.h has it."""
        regulation = cast(Regulation, isolation)
        accounts, phases = regulation.accounts, regulation.phases
        traffic = sum(_TRAFFIC_BITS[kind] for kind in TRAFFIC[regulation.counts])
        yield f"regulator {regulation.period} {traffic} {regulation.has_write_budgets:d}"
        yield f"{len(accounts)} {len(phases)}"
        yield from (str(_FOLLOWS if account.follows else account.cpus[0]) for account in accounts)
        for phase in phases:
            yield f"{phase.first_sample} {phase.reclaim:d} {BEST_EFFORT[phase.best_effort]} {phase.divided}"
            yield from (str(number) for budget in phase.budgets for number in budget)

    def recorded(self, isolation: Isolation, reply: Mapping[str, Any]) -> dict[str, object]:
        regulation = cast(Regulation, isolation)
        accounts = [
            account._asdict() | {name: [window[name] for window in windows] for name in windows[0]}
            for account, windows in zip(regulation.accounts, reply["accounts"], strict=True)
        ]
        fields = {
            "period": regulation.period,
            "traffic": "; ".join(regulation.traffic),
            "phases": [phase._asdict() for phase in regulation.phases],
            "accounts": accounts,
        }
        return {"regulation": fields, "interrupts_off": False}

    def flags(self, observation: Observation) -> int:
        if not (accounts := accounts_in(observation)):
            return 0
        shortest = PERIODS_IN_A_SAMPLE * observation.record["regulation"]["period"]
        return raised(short=accounts[0]["span"][observation.window] < shortest)

    def readers(self, isolations: Sequence[Isolation]) -> Sequence[Reader]:
        regulations = cast(Sequence[Regulation], isolations)
        accounts = (account for each in regulations for account in each.accounts)
        following = dict.fromkeys(account.role for account in accounts if account.follows)
        return usage_readers(following, of_writes=any(each.has_write_budgets for each in regulations))

    def variable_names(self) -> Sequence[str]:
        return [variable.name for variable in OF_AN_ACCOUNT | OF_WRITES]

    def attributes(self, isolations: Sequence[Isolation]) -> dict[str, str]:
        counted = {text for each in cast(Sequence[Regulation], isolations) for text in each.traffic}
        return {"regulated_traffic": "; ".join(sorted(counted))}

    def by_hand(self, isolation: Isolation) -> Iterator[str]:
        return commands_for(cast(Regulation, isolation))


MECHANISM = MemGuard()
