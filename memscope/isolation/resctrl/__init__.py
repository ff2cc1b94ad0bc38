"""The kernel's resctrl: the hardware confines an activity to some ways of a cache, or slows its requests."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

from memscope.build.sources import Sources, fixed_files, folder_digest
from memscope.campaign.experiment import Case, Settings
from memscope.inputs.cpulist import format_cpu_list
from memscope.isolation.mechanism import Mechanism, Proof
from memscope.isolation.resctrl.granted import VARIABLES, granted_readers
from memscope.isolation.resctrl.keys import CACHE_WAYS, THROTTLE, ActivityKeys
from memscope.isolation.resctrl.partitions import Partitioning, partition, partitioning_of
from memscope.machine.model import Machine
from memscope.machine.resctrl import FOLDER, read_resctrl
from memscope.machine.snapshot import RunScript
from memscope.planner.draft import Draft
from memscope.planner.plan import Group, Isolation, Plan
from memscope.planner.ties import Values
from memscope.planner.visits import Request
from memscope.results.variables import Reader


def _listed(items: Sequence[object]) -> str:
    return ",".join(map(str, items)) or "-"


class Resctrl(Mechanism):
    name = "resctrl"
    activity_keys = ActivityKeys

    def is_called_for(self, settings: Settings) -> bool:
        sweeps = (activity.sweeps() for activity in settings.roles.values())
        return any(set(each[key].items) != {None} for each in sweeps for key in (CACHE_WAYS, THROTTLE))

    def survey(self, machine: Machine, run: RunScript) -> Machine:
        if machine.resctrl or not machine.kernel:
            return machine
        return machine.model_copy(update={"resctrl": read_resctrl(run)})

    def plan(
        self, draft: Draft, case: Case, values: Mapping[str, Values], groups: Sequence[Group]
    ) -> Partitioning | None:
        return partition(draft, case, values, groups)

    def sources(self, isolations: Sequence[Isolation], plan: Plan) -> Iterator[Sources]:
        yield Sources(agent=fixed_files("agent/resctrl"))

    def proofs(self, plan: Plan) -> Iterator[Proof]:
        partitionings = cast(list[Partitioning], plan.isolations(range(len(plan.points))).get(self, []))
        partitions = [each for partitioning in partitionings for each in partitioning.partitions]
        if any(each.mask is not None for each in partitions):
            yield Proof("cache-ways", CACHE_WAYS)
        if any(each.limit is not None for each in partitions):
            yield Proof("throttle", THROTTLE)

    def identity(self, isolation: Isolation, plan: Plan) -> tuple[tuple[object, ...], tuple[object, ...]]:
        partitioning = cast(Partitioning, isolation)
        asked = [(each.role, each.schemata(partitioning.offer)) for each in partitioning.partitions]
        return (self.name, asked), (folder_digest("agent/resctrl"),)

    def section_words(self, request: Request, group: Group, cpus: tuple[int, ...]) -> dict[str, int]:
        partitioning = partitioning_of(request.point)
        roles = [each.role for each in partitioning.partitions] if partitioning else []
        return {"partition": roles.index(group.role) + 1} if group.program and group.role in roles else {}

    def request_words(self, isolation: Isolation) -> Iterator[str]:
        """As templates/agent/partitions.h has it."""
        partitioning = cast(Partitioning, isolation)
        yield "resctrl"
        for each in partitioning.partitions:
            yield _listed(() if each.by_task else each.cpus)
            yield _listed(each.monitored_domains(partitioning.offer))
            yield _listed(each.schemata(partitioning.offer))

    def recorded(self, isolation: Isolation, reply: Mapping[str, Any]) -> dict[str, object]:
        partitioning = cast(Partitioning, isolation)
        parts = [
            {"role": each.role, "cpus": each.cpus, "asked": each.schemata(partitioning.offer), **seen}
            for each, seen in zip(partitioning.partitions, reply["partitions"], strict=True)
        ]
        return {"partitions": parts}

    def readers(self, isolations: Sequence[Isolation]) -> Sequence[Reader]:
        partitionings = cast(Sequence[Partitioning], isolations)
        partitions = dict.fromkeys(each for partitioning in partitionings for each in partitioning.partitions)
        return granted_readers(list(partitions), partitionings[0].offer)

    def variable_names(self) -> Sequence[str]:
        return [variable.name for variable in VARIABLES]

    def by_hand(self, isolation: Isolation) -> Iterator[str]:
        """A group has the CPUs of its activity, unless another activity or group has one of a program's."""
        partitioning = cast(Partitioning, isolation)
        yield f"[ -d {FOLDER}/info ] || mount -t resctrl resctrl {FOLDER}"
        for each in partitioning.partitions:
            group = f"{FOLDER}/{each.role}"
            yield f"mkdir {group}"
            for line in each.schemata(partitioning.offer):
                yield f"echo {shlex.quote(line)} > {group}/schemata"
            if each.shares_cpus or not partitioning.offer.taken_cpus.keys().isdisjoint(each.cpus):
                yield f"echo $$ > {group}/tasks  # in the shell that then starts {each.role}"
            else:
                yield f"echo {format_cpu_list(sorted(each.cpus))} > {group}/cpus_list"


MECHANISM = Resctrl()
