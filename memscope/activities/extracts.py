"""The key `extract`: figures in the text that a program gives for each sample."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from pydantic import Field, field_validator

from memscope.activities.users_program import ProgramActivity
from memscope.campaign.extract import Extract, figure_in
from memscope.errors import BadValueError
from memscope.inputs.validation import BadKeyError, fold_keys
from memscope.planner.plan import Interpretation
from memscope.results import variables
from memscope.results.samples import NoSamplesError
from memscope.results.variables import Observation, Reader, Variable

_Output = Callable[[Observation], str | None]
"""A sample's text. None for one that did not run."""


class ExtractingActivity(ProgramActivity):
    extract: dict[str, Extract] = Field({}, description="Figures in its output, by name.")

    @field_validator("extract", mode="before")
    @classmethod
    def _named_patterns(cls, table: object) -> object:
        if not isinstance(table, Mapping):
            raise BadValueError("each figure has a name", "Write it like { score = 'score: ([0-9.]+)' }.")
        folded = fold_keys(table)
        for name in folded:
            if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name):
                raise BadKeyError(f'"{name}" cannot name a figure', "Use letters, digits and _.", name)
        return {name: {"pattern": each} if isinstance(each, str) else each for name, each in folded.items()}

    @field_validator("extract")
    @classmethod
    def _known_directions(cls, figures: dict[str, Extract]) -> dict[str, Extract]:
        for name, better in ((each.name, each.better) for each in (variables.LATENCY, variables.BANDWIDTH)):
            if name in figures and figures[name].better not in ("", better):
                raise BadKeyError(
                    f"a {better} {name} is always better", "Remove better, or rename the figure.", name
                )
        return figures


def _extracted(name: str, extract: Extract, output_of: _Output, sample: Observation) -> float | None:
    if (output := output_of(sample)) is None:
        return None
    try:
        return float(figure_in(output, extract.pattern)) * extract.scale
    except BadValueError as fault:
        cause = f"extract.{name} {fault.cause} in the output, which ends:\n{output[-240:]}"
        raise NoSamplesError(cause) from None


def extract_readers(interpretation: Interpretation, output_of: _Output) -> Iterator[Reader]:
    for name, extract in interpretation.extract:
        own = Variable(name, extract.unit, f"{name}, from the output", extract.better)
        yield variables.SHARED.get(name, own).read(partial(_extracted, name, extract, output_of))
