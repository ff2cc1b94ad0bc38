"""A campaign's `[[figure]]` tables. `report.plan` checks them against the experiments."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, PlainValidator

from memscope.campaign.expression import Expression, Selection, parse_expression
from memscope.campaign.statistic import parse_statistic
from memscope.errors import BadValueError
from memscope.inputs.units import fold
from memscope.inputs.validation import Table, fold_keys
from memscope.inputs.values import listed

CHANNELS = ("x", "hue", "style", "row", "col", "along")
_AXES = {"x": ("x",), "y": ("y",), "xy": ("x", "y"), "both": ("x", "y"), "none": ()}


@dataclass(frozen=True)
class Quantity:
    """One thing that a figure shows. `label` is the user's name for it, if it has one."""

    text: str
    expression: Expression
    label: str = ""

    @staticmethod
    def parse(text: str, label: str = "") -> "Quantity":
        return Quantity(" ".join(text.split()), parse_expression(text), label)


def _texts(value: object) -> tuple[str, ...]:
    entries = listed(value)
    if not all(isinstance(entry, str) and entry.strip() for entry in entries):
        raise BadValueError("this should be a name, or a list of names", "Put each name in quotes.")
    texts = tuple(str(entry).strip() for entry in entries)
    if len(set(map(fold, texts))) < len(texts):
        raise BadValueError("the list names something twice", "Give each name once.")
    return texts


def _names(value: object) -> tuple[str, ...]:
    return tuple(fold(text) for text in _texts(value))


def _quantities(value: object) -> tuple[Quantity, ...]:
    if not isinstance(value, Mapping):
        return tuple(Quantity.parse(text) for text in _texts(value))
    quantities = []
    for label, text in value.items():
        if not isinstance(text, str):
            raise BadValueError(f'"{label}" should be an expression', "Put it in quotes.", label)
        try:
            quantities.append(Quantity.parse(text, label))
        except BadValueError as fault:
            raise BadValueError(fault.cause, fault.remedy, label) from None
    return tuple(quantities)


def _selection(value: object) -> Selection:
    if not isinstance(value, Mapping):
        raise BadValueError(
            "this should be a table", 'Write it like { stressors = 0, observed_size = "4M" }.'
        )
    chosen: dict[str, tuple[str, ...]] = {}
    for name, wanted in fold_keys(value).items():
        values = listed(wanted)
        if not values or not all(isinstance(one, str | int | float) for one in values):
            raise BadValueError(
                f"{name} should be a value, or a list of values",
                'Name the dimension in one word, as in observed_size = "4M".',
                name,
            )
        chosen[name] = tuple(str(one) for one in values)
    return tuple(chosen.items())


def _baseline(value: object) -> Selection:
    selection = _selection(value)
    for name, values in selection:
        if len(values) > 1:
            raise BadValueError(f"a figure can be relative to only one {name}", "Give one value.", name)
    return selection


def _statistic(value: object) -> str:
    return parse_statistic(value)


def _axes(value: object) -> tuple[str, ...]:
    names = [fold(name) for name in listed(value)]
    if any(name not in _AXES for name in names):
        raise BadValueError("this should name the logarithmic axes", 'Write "x", "y" or ["x", "y"].')
    return tuple(sorted({axis for name in names for axis in _AXES[name]}))


_Text = str | list[str]
_Value = str | int | float | bool
_Names = Annotated[tuple[str, ...], PlainValidator(_names, json_schema_input_type=_Text)]
Texts = Annotated[tuple[str, ...], PlainValidator(_texts, json_schema_input_type=_Text)]
Chosen = Annotated[
    Selection, PlainValidator(_selection, json_schema_input_type=dict[str, _Value | list[_Value]])
]
Statistic = Annotated[str, PlainValidator(_statistic, json_schema_input_type=str)]


class Figure(Table):
    experiment: Texts = Field(
        (), description="Experiments, or imported datasets (.nc files beside the campaign)."
    )
    kind: Annotated[str, PlainValidator(fold, json_schema_input_type=str)] = Field(
        "", description="bar, line, box, violin, histogram, exceedance, heatmap, curve, timeline or table."
    )
    y: Annotated[
        tuple[Quantity, ...], PlainValidator(_quantities, json_schema_input_type=_Text | dict[str, str])
    ] = Field((), description="A variable, an event, or arithmetic on them; a list; or a table by label.")
    x: Texts = Field((), description="The dimensions across; for a curve, a variable.")
    hue: _Names = Field((), description="The dimensions told apart by colour.")
    style: _Names = Field((), description="The dimensions told apart by dashes or hatching.")
    row: _Names = Field((), description="The dimensions that make rows of panels.")
    col: _Names = Field((), description="The dimensions that make columns of panels.")
    along: _Names = Field((), description="The dimension along which a curve's points are joined.")
    where: Chosen = Field((), description="Shows only these values.")
    relative_to: Annotated[Selection, PlainValidator(_baseline, json_schema_input_type=dict[str, _Value])] = (
        Field((), description="Divides by the value at this selection.")
    )
    stat: Statistic = Field("median", description="median, mean, min, max, or a percentile such as p99.")
    log: Annotated[tuple[str, ...], PlainValidator(_axes, json_schema_input_type=_Text)] = Field(
        (), description="The logarithmic axes. An axis of sizes always is."
    )
    title: str = Field("", description="Printed above the figure.")
    name: str = Field("", description="The name of the figure's files.")
