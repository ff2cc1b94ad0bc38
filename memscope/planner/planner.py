"""Campaign × machine → plan. Whatever cannot be done as asked is refused here, before any build."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from math import prod

from memscope.campaign.experiment import Experiment
from memscope.errors import BadValueError
from memscope.isolation.mechanism import mechanisms
from memscope.machine.model import Conditions, Machine, Port
from memscope.planner.coordinates import Layout
from memscope.planner.draft import Draft
from memscope.planner.feasibility import check_points
from memscope.planner.lookup import Lookup
from memscope.planner.plan import Cell, ExperimentPlan, Plan, Point
from memscope.planner.pools import Advice, Pools
from memscope.planner.product import Product
from memscope.planner.values import MOST_POINTS, too_many
from memscope.planner.variants import Resolver, Variant


def make_plan(
    experiments: Sequence[Experiment],
    machine: Machine,
    conditions: Conditions | None,
    port: Port,
    advice: Advice = lambda _: None,
    lookup: Lookup | None = None,
) -> Plan:
    """`conditions` is None where nothing is known of the free memory, and `lookup` without a target."""
    with _blaming(experiments[0]):
        draft = Draft(machine, conditions, port, Pools(machine, advice), lookup)
    variants = list(_variants(draft, experiments))
    return draft.finish([_plan(draft, *pair) for pair in zip(experiments, variants, strict=True)])


@contextmanager
def _blaming(experiment: Experiment) -> Iterator[None]:
    with experiment.cases[0].document.blame("experiment", experiment.name):
        yield


def _variants(draft: Draft, experiments: Sequence[Experiment]) -> Iterator[list[Variant]]:
    """Each experiment's variants. Points are counted first, so a product past the limit is never built."""
    resolver = Resolver(
        draft.machine, draft.cpu_map, draft.pools, draft.workloads.line, draft.workloads.widest
    )
    cells = 0
    for experiment in experiments:
        found = []
        with _blaming(experiment):
            for case in experiment.cases:
                for variant in resolver.variants(case):
                    cells += prod(map(len, variant.values.values()))
                    if cells > MOST_POINTS:
                        raise too_many(cells)
                    found.append(variant)
            if not found:
                raise BadValueError(
                    "the experiment has no point on this machine", "Check its cpus and partner."
                )
        yield found


def _plan(draft: Draft, experiment: Experiment, variants: Sequence[Variant]) -> ExperimentPlan:
    with _blaming(experiment):
        layout = Layout(variants)
    joiner = next((each for each in mechanisms().values() if each.joins_cases(experiment)), None)
    points: dict[Point, int] = {} if joiner else draft.points
    cells: list[Cell] = []
    for variant in variants:
        known = len(points)
        cells += Product(draft, layout, variant, points).cells()
        check_points(draft, variant, list(islice(reversed(points), len(points) - known))[::-1])
    if joiner:
        cells = joiner.join_cases(draft, experiment, cells, list(points))
    return ExperimentPlan(
        name=experiment.name,
        dimensions=layout.dimensions(),
        constants=layout.constants(),
        dependents=layout.dependents(),
        keys=layout.keys(),
        caches={
            name: size
            for name, size in variants[0].caches.items()
            if all(variant.caches.get(name) == size for variant in variants)
        },
        cells=tuple(cells),
        metric=experiment.metric,
        stat=experiment.stat,
    )
