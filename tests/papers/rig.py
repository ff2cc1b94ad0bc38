"""Takes a model of what a paper saw through a shipped campaign: plan, records, datasets and verdicts.

A model is a function of a point. It gets the point's coordinates as attributes, as the dataset has them
(`at.stressors`, `at.observed_size`, `at.case`), and `at.experiment`. A key that the point's case lacks is
None. It gives the values that tests/papers/records.py lists, or None for a point that no claim reads,
which then stays unmeasured and costs no time.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from pathlib import Path
from types import SimpleNamespace

from memscope.analysis.source import Source
from memscope.campaign.catalog import shipped_campaigns
from memscope.campaign.reading import read_campaign
from memscope.inputs.units import fold
from memscope.machine.described import described
from memscope.machine.platform import load_platform
from memscope.planner.visits import samples_of, visits_of
from memscope.report.claim_words import claim_lines
from memscope.results.dataset import make_dataset
from memscope.results.identity import PointNames
from memscope.results.records import Context, Intent, RecordWriter
from memscope.workflow.judging import judge_as_planned
from memscope.workflow.planning import Planned
from tests.papers.records import visit_record
from tests.results.made_up import Entry, Ledger


def inverted(model, **centres):
    """The opposite trend: what lay a factor above the centre of each named value lies that factor below."""

    def opposite(at):
        values = model(at)
        return values and values | {
            name: centres[name] ** 2 / values[name] for name in centres.keys() & values
        }

    return opposite


def coordinates(experiment, cell):
    place = dict(zip(experiment.dimensions, cell.place, strict=True))
    found = {
        name: None if index is None else experiment.dimensions[name][index] for name, index in place.items()
    }
    for name, setting in experiment.dependents.items():
        known = dict(zip(setting.places, setting.values, strict=True))
        found[name] = known.get(tuple(place[each] for each in setting.dimensions))
    typed = {
        name: value if value is None else experiment.keys[name].declared.typed(value)
        for name, value in (experiment.constants | found).items()
    }
    return SimpleNamespace(experiment=experiment.name, **typed)


class ModelLedger(Ledger):
    """One experiment's records. A point that several cells share has the values of the first that has any."""

    def __init__(self, plan, experiment, model, most_samples):
        super().__init__(plan, "0001", failing=0)
        self.most_samples, self.stretches = most_samples, {}
        """By point, the values of its samples: of all, or of each stretch of a timeline."""
        for cell in experiment.cells:
            at = coordinates(experiment, cell)
            self._add(cell.point, cell.samples, model(at))
            if cell.interpretation.alone is not None:
                loads = {
                    name: 0 for name in vars(at) if name in experiment.keys and experiment.keys[name].is_load
                }
                self._add(cell.interpretation.alone, None, model(SimpleNamespace(**vars(at) | loads)))

    def _add(self, point, samples, values):
        if values:
            self.stretches.setdefault(point, {}).setdefault(samples, values)

    def entries(self, point):
        stretches = self.stretches.get(point)
        for visit in visits_of(self.plan, point) if stretches else ():
            if None in stretches:
                samples = [stretches[None]] * min(samples_of(self.plan, visit), self.most_samples)
            else:
                samples = [values for stretch, values in stretches.items() for _ in stretch]
            line = (point * 1000 + visit.round) * 10 + visit.batch
            yield visit, Entry(f"{self.run}-{line}", visit_record(self.plan, visit, samples))


@dataclass(frozen=True)
class Reproduction:
    campaign: str
    platform: str
    """A shipped name, or a descriptor in tests/papers/."""
    published: Callable
    """A model under which every claim that the platform judges must hold."""
    opposite: Callable
    """One under which each of them must fail."""
    facts: Mapping = field(default_factory=dict)
    """Fields of the `Machine` that no descriptor gives, such as `features`."""

    def __str__(self):
        return f"{self.campaign} on {self.platform}"

    @cached_property
    def read(self):
        return read_campaign(shipped_campaigns()[self.campaign])

    @cached_property
    def loaded(self):
        return load_platform(self.platform, beside=Path(__file__).parent)

    @cached_property
    def planned(self):
        machine = described(self.loaded).model_copy(update=self.facts)
        return Planned.make(self.read, (), self.loaded, machine, None, "kernel")

    @property
    def context(self):
        return Context(
            digest="made up", machine=self.planned.plan.machine, engine="kernel", compiler="", label=""
        )

    @property
    def judged(self):
        """The claims that are judged on this platform."""
        claims = zip(self.read.claims, self.planned.not_judged, strict=True)
        return [claim for claim, reason in claims if not reason]

    def ledger(self, experiment, model):
        return ModelLedger(self.planned.plan, experiment, model, most_samples=1)

    def judgements(self, model):
        """Of the claims that are judged. An experiment that none of them reads is not made."""
        plan, names = self.planned.plan, {"platform": self.loaded.name}
        known = [each.name for each in plan.experiments]
        needed = {name for claim in self.judged for name in claim.experiments(known)}
        sources = [
            Source.of(make_dataset(plan, each, self.ledger(each, model), self.context, names))
            for each in plan.experiments
            if fold(each.name) in needed
        ]
        judgements = judge_as_planned(self.read.claims, self.planned.not_judged, sources)
        return [each for each in judgements if each.claim in self.judged]

    def record(self, results, model):
        """Leaves the files of a run, from which `--offline` makes all else."""
        plan, names = self.planned.plan, PointNames(self.planned.plan)
        visits = {
            visit: entry.record
            for each in plan.experiments
            for ledger in [ModelLedger(plan, each, model, inf)]
            for point in each.needed_points
            for visit, entry in ledger.entries(point)
        }
        runs = results / self.campaign / self.loaded.name / "runs"
        with RecordWriter(runs, self.context, Intent(), "") as writer:
            for visit, record in visits.items():
                name = names.of(visit.point)
                writer.write(
                    "visit",
                    point=name.settings,
                    code=name.code,
                    round=visit.round,
                    batch=visit.batch,
                    **record,
                )

    def check(self):
        assert self.judged, f"no claim is judged: {self.planned.not_judged}"
        for model, verdict in ((self.published, "holds"), (self.opposite, "fails")):
            wrong = [each for each in self.judgements(model) if each.verdict != verdict]
            assert not wrong, "\n".join([f'Each verdict should be "{verdict}".', *claim_lines(wrong)])
