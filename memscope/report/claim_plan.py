"""Checks a campaign's claims against its plan, before anything is built or measured."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations

from memscope.analysis.shape import Shape
from memscope.campaign.claim import Claim, experiment_of
from memscope.campaign.comparison import Comparison, Number
from memscope.campaign.expression import Term, unit_of
from memscope.campaign.reading import Campaign
from memscope.campaign.suite import has_a_suite
from memscope.errors import BadValueError, InputError, UnsupportedError
from memscope.inputs.units import fold
from memscope.planner.plan import Cell, ExperimentPlan, Plan
from memscope.report.selecting import check_dimensions, check_one_case, check_selection, check_variable
from memscope.results.outline import outline_of, variables_of
from memscope.results.schema import INNER_DIMENSIONS, Coordinate, Outline

_Values = Mapping[str, set[Coordinate]]
"""For each dimension that a term leaves free, the values at which it has a point."""
_Blame = Callable[..., AbstractContextManager[None]]
"""Points an error at one of the claim's keys."""


@dataclass(frozen=True)
class _Experiment:
    plan: Plan
    own: ExperimentPlan
    shape: Shape

    def unit(self, name: str) -> str:
        variable = variables_of(self.plan, self.own).get(name)
        return variable.units if variable and variable.units != "1" else ""

    def cells(self, choices: Mapping[str, tuple[str, ...]]) -> list[Cell]:
        """A case that lacks a dimension holds for every value of it."""
        cells, dimensions = list(self.own.cells), list(self.own.dimensions)
        for name, spellings in choices.items():
            dimension = "case" if name in self.shape.outline.by_case else name
            if dimension in dimensions:
                wanted = {None, *(index for each in spellings for index in self.shape.find(name, each))}
                axis = dimensions.index(dimension)
                cells = [cell for cell in cells if cell.place[axis] in wanted]
        return cells

    def fixed(self, term: Term) -> set[str]:
        """The dimensions that a term selects, and those in which the case that it selects has one value."""
        chosen = dict(term.selection)
        if not chosen.keys() & {"case", *self.shape.outline.by_case}:
            return set(chosen)
        places = [cell.place for cell in self.cells(chosen)]
        used = {name: {place[axis] for place in places} for axis, name in enumerate(self.own.dimensions)}
        return {*chosen, *(name for name, own in used.items() if len(own) == 1 and own != {None})}

    def free_values(self, term: Term, where: Mapping[str, tuple[str, ...]]) -> _Values:
        fixed = self.fixed(term)
        cells = self.cells({name: where[name] for name in where.keys() - fixed} | dict(term.selection))
        if not cells:
            raise _no_point()
        narrowed = outline_of(self.plan, replace(self.own, cells=tuple(cells)))
        if not Shape.planned(narrowed, self.shape.folder).offers(term.name):
            raise BadValueError(
                f"none of the points that the claim selects has {term.name}", "Select those that have it."
            )
        return {
            name: {self.shape.coordinates[name][index] for index in used if index is not None}
            for axis, name in enumerate(self.own.dimensions)
            if name not in fixed and None not in (used := {cell.place[axis] for cell in cells})
        }


@dataclass(frozen=True)
class _Check:
    """Of one claim. What the machine lacks for a quotation is only noted, so that it hides no mistake."""

    claim: Claim
    blame: _Blame
    lacks: list[str] = field(default_factory=list)

    @contextmanager
    def of(self, *key: str, tolerated: type[InputError] = UnsupportedError) -> Iterator[None]:
        try:
            with self.blame(*key):
                yield
        except tolerated as lack:
            if not self.claim.is_quotation:
                raise
            self.lacks.append(lack.cause)


def _no_point() -> BadValueError:
    return BadValueError(
        "the claim selects no point: none has all these values at once",
        "Select fewer values. Without the claim, `campaign check --points` lists the points.",
    )


def check_claims(
    campaign: Campaign, plan: Plan, outlines: Mapping[str, Outline], platform: str, hardware: Sequence[str]
) -> tuple[str, ...]:
    """For each claim, why this plan cannot judge it; empty if it can. `hardware` has the machine's names."""
    if not campaign.claims:
        return ()
    folder = campaign.document.path.absolute().parent
    experiments = {
        fold(each.name): _Experiment(plan, each, Shape.planned(outlines[each.name], folder))
        for each in plan.experiments
    }
    reasons = []
    for index, claim in enumerate(campaign.claims):
        needs_suite = claim.is_quotation and claim.is_about_sd_vbs and not has_a_suite(campaign.document)
        if not (reason := claim.why_not_judged(platform, experiments)):
            check = _Check(claim, partial(campaign.document.blame, "claim", index))
            reason = _obstacle(check, experiments, names_only=needs_suite)
        if needs_suite:
            reason = "it is about SD-VBS, and no copy of RT-Bench was given as the suite"
        if not claim.is_for(hardware):
            reason = f"the quoted number is for the {' or the '.join(claim.hardware)}"
        reasons.append(reason)
    return tuple(reasons)


def _obstacle(check: _Check, experiments: Mapping[str, _Experiment], *, names_only: bool) -> str:
    """What this machine lacks for a quotation. For a user's own claim that is an error.

    `names_only` is for a campaign without its suite, since `with_suite` may add values to any key.
    """
    claim = check.claim
    for subject in claim.subjects(experiments):
        read = {term: experiments[experiment_of(term) or subject] for term in claim.holds.terms}
        _check_names(check, read)
        if names_only:
            continue
        _check_values(check, read)
        if not check.lacks:
            # Which values occur together depends on the machine.
            with check.of("holds", tolerated=InputError):
                _check_points(claim, read)
        if (
            claim.is_quotation
            and not check.lacks
            and (same := _same_value(read) or _same_points(claim, read))
        ):
            check.lacks.append(same)
    return f"on this machine, {check.lacks[0]}" if check.lacks else ""


def _check_names(check: _Check, read: Mapping[Term, _Experiment]) -> None:
    """Variables, dimensions and units. Other than a sensor's, these are the same on every machine."""
    for term, experiment in read.items():
        with check.of("holds"):
            check_variable(term.name, [experiment.shape])
        with check.of("holds"):
            check_dimensions(term.selection, [experiment.shape])
    for comparison in check.claim.holds.comparisons:
        if all(read[term].shape.offers(term.name) for term in comparison.terms):
            with check.of("holds"):
                _check_units(comparison, read)
    for choice in check.claim.where:
        with check.of("where", choice[0]):
            check_dimensions((choice,), [each.shape for each in read.values()])


def _check_values(check: _Check, read: Mapping[Term, _Experiment]) -> None:
    """Each by itself. A machine may lack a pool or a size, but no case and no access."""
    for name, spellings in check.claim.where:
        for spelling in spellings:
            with check.of("where", name):
                check_selection(((name, (spelling,)),), [each.shape for each in read.values()])
    for term, experiment in read.items():
        for choice in term.selection:
            with check.of("holds"):
                check_selection((choice,), [experiment.shape])


def _check_points(claim: Claim, read: Mapping[Term, _Experiment]) -> None:
    where = dict(claim.where)
    for term, experiment in read.items():
        check_one_case(term.selection, [experiment.shape])
    values = {term: experiment.free_values(term, where) for term, experiment in read.items()}
    if not any(experiment.cells(where | dict(term.selection)) for term, experiment in read.items()):
        raise _no_point()
    for comparison in claim.holds.comparisons:
        _check_that_they_meet([values[term] for term in comparison.terms])


def _same_points(claim: Claim, read: Mapping[Term, _Experiment]) -> str:
    """On one CPU, all kinds of stress are the same measurement, which has no order with itself."""
    where, measured = dict(claim.where), set()
    for term, experiment in read.items():
        chosen = dict(term.selection)
        cells = frozenset(cell._replace(place=()) for cell in experiment.cells(where | chosen))
        measured.add((term.name, cells, *map(chosen.get, INNER_DIMENSIONS)))
    return "all its terms are the same measurement" if len(read) > 1 and len(measured) == 1 else ""


def _same_value(read: Mapping[Term, _Experiment]) -> str:
    """Two terms may select one value, as 1 and all stressors do on two CPUs."""
    for (one, own), (other, theirs) in combinations(read.items(), 2):
        ours, others = dict(one.selection), dict(other.selection)
        if own is not theirs or one.name != other.name or ours.keys() != others.keys():
            continue
        names = (name for name in ours if name in own.shape.coordinates and ours[name] != others[name])
        differing = {name: (ours[name][0], others[name][0]) for name in names}
        find = own.shape.find
        if differing and all(find(name, a) == find(name, b) for name, (a, b) in differing.items()):
            name, (first, second) = differing.popitem()
            return f"{name} = {first} and {name} = {second} are the same point"
    return ""


def _check_units(comparison: Comparison, read: Mapping[Term, _Experiment]) -> None:
    left, *right = (
        unit_of(side.expression, lambda term: read[term].unit(term.name)) for side in comparison.quantities
    )
    if isinstance(comparison.right, Number):
        comparison.right.in_unit(left)
    elif left and right[0] and left != right[0]:
        raise BadValueError(
            f"one side is in {left}, and the other in {right[0]}", "Compare quantities of one unit."
        )


def _check_that_they_meet(terms: Sequence[_Values]) -> None:
    """A point that only one term has would go unjudged, and may be the very one that was meant."""
    for name in dict.fromkeys(name for values in terms for name in values):
        own = [values[name] for values in terms if name in values]
        if unmatched := set.union(*own) - set.intersection(*own):
            raise BadValueError(
                f"not all terms have a point with {name} = {min(unmatched, key=str)}",
                f"Select one {name} in each term, or name the values that all have in `where`.",
            )
