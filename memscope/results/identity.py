"""Names for what affects a measurement, so that a record is reused only while it still holds.

Each kind of activity and each mechanism lists the fields that enter a name one by one, so that a new field
does not orphan stored records.
"""

import hashlib
import json
import math
from functools import cache
from typing import NamedTuple

from memscope.build.sources import engine_digest
from memscope.isolation.mechanism import mechanisms
from memscope.machine.descriptor import Descriptor
from memscope.machine.model import Machine, Port
from memscope.planner.plan import Plan


def digest(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:20]


def _lasting_facts(machine: Machine) -> dict[str, object]:
    facts = machine.model_dump(mode="json", exclude={"traffic", "guests", "devices", "sensors"})
    del facts["banks"], facts["resctrl"]
    for cache_facts in facts["caches"]:
        del cache_facts["sets"]
    for pool in facts["pools"]:
        # What the kernel keeps for itself differs by some pages from one boot to the next.
        if pool["base"] is None:
            pool["size"] = round(4 * math.log2(pool["size"] or 1))
    return facts


def context_digest(machine: Machine, descriptor: Descriptor, port: Port, compiler: str, label: str) -> str:
    """What all the points of a run have in common."""
    facts = _lasting_facts(machine)
    return digest(facts, descriptor.setup, descriptor.governor, port, engine_digest(port), compiler, label)


def state_digest(machine: Machine, descriptor: Descriptor, port: Port) -> str:
    """What the outcomes of `platform verify` hold for. A new release or compiler mends no aliased pool."""
    return digest(_lasting_facts(machine), descriptor.setup, descriptor.governor, port)


class PointName(NamedTuple):
    settings: str
    """What was asked for. Stored records are found by this, so its recipe must never change."""
    code: str
    """How this release does it."""


class PointNames:
    """A point's names leave out how many samples and rounds it has, and which experiment it is in."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._of_group = cache(self._group_names)
        self.of = cache(self._point_names)

    def _point_names(self, index: int) -> PointName:
        point, tables = self._plan.points[index], self._plan.tables
        groups = [self._of_group(group) for group in point.groups]
        timing = point.timing
        scrub = tables.scrub_bytes if tables.scrub is None else tables.loops[tables.scrub].symbol
        length = (timing.duration, timing.passes, timing.seed, *filter(None, [timing.sense]))
        name = PointName(
            digest([group.settings for group in groups], *length),
            digest([group.code for group in groups], scrub),
        )
        for isolation in point.isolations:
            settings, code = mechanisms()[isolation.mechanism].identity(isolation, self._plan)
            name = PointName(digest(name.settings, *settings), digest(name.code, *code))
        return name

    def _group_names(self, index: int) -> PointName:
        group, tables = self._plan.groups[index], self._plan.tables
        events = [
            [[(event.type, event.config) for event in tables.event_sets[each]] for each in sets]
            for sets in group.event_sets
        ]
        settings, code = group.kind.identity(group, tables)
        return PointName(digest(group.role, group.cpus, *settings, events), digest(*code))
