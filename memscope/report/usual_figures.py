"""What a figure shows where the campaign does not say, and the figures of a campaign that has none."""

from collections.abc import Iterator, Mapping

from memscope.activities.kind import kinds
from memscope.activities.load_times import LOAD_LATENCY
from memscope.analysis.shape import Shape, times_latency
from memscope.campaign.claim import DEADLINE_MET
from memscope.campaign.declared import RoleAndKey
from memscope.campaign.experiment import OBSERVED
from memscope.campaign.figure import Figure, Quantity
from memscope.campaign.statistic import MISSES, is_percentile
from memscope.inputs.units import fold
from memscope.results.schema import Outline

LATE_SHARE = Quantity.parse(f"100 * (1 - {DEADLINE_MET})", "late jobs (%)")
"""Its mean is what `stat = "misses"` judges by."""
_ENOUGH_FOR_A_LINE = 4


def usual_figures(outlines: Mapping[str, Outline]) -> Iterator[Figure]:
    """One for each experiment, and a second where its tail matters."""
    for name, outline in outlines.items():
        yield Figure.model_validate({"experiment": name})
        if variable := _tail_variable(outline):
            yield Figure.model_validate({"experiment": name, "kind": "exceedance", "y": variable})


def _tail_variable(outline: Outline) -> str:
    if DEADLINE_MET in outline.variables:
        return "response"
    if LOAD_LATENCY.name in outline.variables:
        return LOAD_LATENCY.name
    if RoleAndKey(OBSERVED, "wakeup") in outline.keys.values():
        return "latency"
    if is_percentile(outline.stat) or outline.stat in ("min", "max"):
        return _usual_variables(Shape(outline, outline.variables), of_samples=False)[0]
    return ""


def _usual_variables(shape: Shape, *, of_samples: bool) -> list[str]:
    if shape.outline.metric not in ("", DEADLINE_MET):
        return [shape.outline.metric]
    if of_samples and LOAD_LATENCY.name in shape.variables:
        return [LOAD_LATENCY.name]
    accesses = [str(access) for access in shape.coordinates.get("observed_access", ())]
    observed = (kind for name, kind in kinds().items() if RoleAndKey(OBSERVED, name) in shape.keys.values())
    usual = ["bandwidth", "latency", "response", *(kind.judged_by for kind in observed if kind.judged_by)]
    offered = [name for name in usual if name in shape.variables]
    only_chases = accesses and all(map(times_latency, accesses))
    return ["latency"] if only_chases and "latency" in offered else offered


def usual_y(figure: Figure, shapes: Mapping[str, Shape], *, of_samples: bool) -> tuple[Quantity, ...]:
    """`of_samples` says that the figure draws distributions, and no statistic."""
    by_misses = all(shape.outline.stat == MISSES for shape in shapes.values())
    if by_misses and not (of_samples or figure.relative_to or "stat" in figure.model_fields_set):
        return (LATE_SHARE,)
    names = (name for shape in shapes.values() for name in _usual_variables(shape, of_samples=of_samples))
    return tuple(map(Quantity.parse, dict.fromkeys(names)))


def usual_kind(figure: Figure, shapes: Mapping[str, Shape]) -> str:
    dimensions = {name: values for s in shapes.values() for name, values in s.outline.dimensions.items()}
    if figure.along:
        return "curve"
    if {"observed_cpus", "observed_partner"} <= dimensions.keys() and not figure.x:
        return "heatmap"
    swept = {
        name
        for name, values in dimensions.items()
        if len(values) >= _ENOUGH_FOR_A_LINE * (2 if name == "stressors" else 1)
        and not any(isinstance(value, str) for value in values)
    }
    across = {fold(name) for name in figure.x}
    return "line" if swept and len(across) <= 1 and across <= swept else "bar"
