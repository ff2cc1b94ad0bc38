"""Checks that experiments have the variables and the values that a figure or a claim selects."""

from collections.abc import Iterable, Sequence

from memscope.analysis.shape import Shape
from memscope.campaign.expression import Selection, Term
from memscope.errors import BadValueError, LackingError, suggest
from memscope.results.samples import what_it_takes
from memscope.results.sensed import SENSED

_ORIGINS = ("experiment", "platform")


def check_term(term: Term, shapes: Sequence[Shape]) -> None:
    check_variable(term.name, shapes)
    check_selection(term.selection, shapes)
    check_one_case(term.selection, shapes)


def check_variable(name: str, shapes: Sequence[Shape]) -> None:
    if not any(shape.offers(name) for shape in shapes):
        raise _unknown_variable(name, shapes)


def check_dimensions(selection: Selection, shapes: Sequence[Shape]) -> None:
    for name, _ in selection:
        if name not in _ORIGINS and not any(name in shape.coordinates for shape in shapes):
            raise BadValueError(f'there is no dimension "{name}"', suggest(name, coordinates_of(shapes)))


def check_selection(selection: Selection, shapes: Sequence[Shape]) -> None:
    """The caller checks a choice of experiment or platform."""
    check_dimensions(selection, shapes)
    for name, spellings in selection:
        holders = [shape for shape in shapes if name in shape.coordinates]
        for spelling in spellings:
            if holders and not any(shape.find(name, spelling) for shape in holders):
                raise holders[0].lacks(name, spelling)


def check_one_case(selection: Selection, shapes: Iterable[Shape]) -> None:
    """A setting that varies by case stands for its case, so it must lead to exactly one."""
    for shape in shapes:
        cases = shape.outline.dimensions.get("case", ())
        settings = [
            (name, values[0]) for name, values in selection if name in (*shape.outline.by_case, "case")
        ]
        if cases and settings:
            found = set.intersection(*(set(shape.find(*setting)) for setting in settings))
            if len(found) > 1:
                names = ", ".join(str(cases[index]) for index in sorted(found))
                raise BadValueError(f"this selection fits several cases: {names}", "Select one, by `case`.")


def coordinates_of(shapes: Iterable[Shape]) -> list[str]:
    return list(dict.fromkeys(name for shape in shapes for name in shape.coordinates))


def _unknown_variable(name: str, shapes: Sequence[Shape]) -> BadValueError:
    known = list(dict.fromkeys(n for shape in shapes for n in (*shape.variables, *shape.outline.events)))
    if name == "latency":
        return BadValueError("only a chase has a latency", 'Observe access = "chase", or show bandwidth.')
    if any(reader.variable.name == name for reader in SENSED):
        return LackingError(
            f"there is no {name}: the experiment reads no sensors, or this machine shows none for that",
            'Set sense = "1 s" in the experiment. `memscope platform probe` lists the sensors.',
        )
    if reason := what_it_takes(name):
        return BadValueError(reason, "Change the experiment, or use another variable.")
    if "-" in name and all(part in known for part in name.split("-")):
        return BadValueError(f'"{name}" reads as one name', "Put blanks around the minus sign.")
    return BadValueError(
        f'there is no variable or event "{name}"',
        f"{suggest(name, known)} An event must be listed in an activity's `events`.",
    )
