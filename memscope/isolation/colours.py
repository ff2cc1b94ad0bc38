"""Page colouring: pages of different colours never meet in a set of the shared cache."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import Field, model_validator

from memscope.campaign.activity import UNSET
from memscope.campaign.experiment import OBSERVED, Case
from memscope.campaign.sweep import Sweep
from memscope.errors import BadValueError, LackingError
from memscope.inputs.units import format_size
from memscope.inputs.validation import BadKeyError, Table, fold_keys
from memscope.isolation.page_choice import PART, PageChoice
from memscope.machine.model import Machine, Pool
from memscope.machine.page_classes import colour_count, coloured_caches
from memscope.planner.draft import Draft
from memscope.planner.plan import Point
from memscope.planner.variants import blaming


class _ActivityKeys(Table):
    colours: Annotated[Sweep, PART] = Field(
        UNSET, description='The cache colours of its memory: a set like "0-3", a share, or "other".'
    )

    @model_validator(mode="before")
    @classmethod
    def _either_spelling(cls, data: object) -> object:
        if not isinstance(data, Mapping):
            return data
        folded = fold_keys(data)
        if {"colors", "colours"} <= folded.keys():
            raise BadKeyError('"colors" and "colours" are one key', "Spell it one way throughout.", "colors")
        return {"colours" if key == "colors" else key: value for key, value in folded.items()}


def _no_colours(machine: Machine, cpu: int) -> LackingError:
    last = machine.caches_of(cpu)[-1]
    if not (last.sets and last.line):
        return LackingError(
            f"this machine does not say how many ways the L{last.level} of CPU {cpu} has",
            "Give that cache's `size` and `ways` in the platform's descriptor.",
            "colours",
        )
    way = last.sets * last.line
    reason = (
        "is no larger than a page" if way <= machine.page_size else "is no power of two, so a hash chooses"
    )
    return LackingError(
        f"the L{last.level} of CPU {cpu} has no colours: a way of {format_size(way)} {reason}",
        "Remove the key.",
        "colours",
    )


class Colours(PageChoice):
    name = "colours"
    activity_keys = _ActivityKeys

    def layout(self, machine: Machine) -> str:
        return f"{colour_count(machine)} colours of {machine.page_size}-byte pages"

    def units(self, machine: Machine, whole: Pool) -> Sequence[Sequence[int]]:
        """A private cache goes by a colour's low bits, so a run of colours spans as much of it as can be."""
        if not coloured_caches(machine):
            raise _no_colours(machine, machine.cpus[0].id)
        if whole.kind == "partition":
            raise BadValueError(
                f'a hypervisor chooses the colours of pool "{whole.name}"',
                "Remove the key, or use another pool.",
                self.name,
            )
        return [(colour,) for colour in range(colour_count(machine))]

    def check_point(self, draft: Draft, case: Case, point: Point) -> None:
        served = draft.once(
            "coloured CPUs", lambda: {cpu for each in coloured_caches(draft.machine) for cpu in each.cpus}
        )
        unserved = [cpu for cpu in draft.groups_of(point)[0].cpus if cpu not in served]
        if unserved and any(each.mechanism == self.name for each in point.isolations):
            with blaming(case, OBSERVED):
                raise _no_colours(draft.machine, unserved[0])


MECHANISM = Colours()
