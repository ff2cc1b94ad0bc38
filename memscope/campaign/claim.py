"""A campaign's `[[claim]]` tables. `analysis.claims` judges them."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Annotated, Self

from pydantic import Field, PlainValidator, model_validator

from memscope.campaign.comparison import Number, Statement, parse_statement
from memscope.campaign.expression import Term
from memscope.campaign.figure import Chosen, Quantity, Statistic, Texts
from memscope.campaign.statistic import usual_name
from memscope.campaign.suite import SD_VBS
from memscope.errors import BadValueError, suggest
from memscope.inputs.units import fold
from memscope.inputs.validation import Table

DEADLINE_MET = "deadline_met"
"""The one variable whose samples are all 0 or 1."""


class Claim(Table):
    says: str = Field("", description="The claim in words.")
    holds: Annotated[Statement, PlainValidator(parse_statement, json_schema_input_type=str)] = Field(
        description='Such as "latency < 100 ns", "0.9 < a / b < 1.1" or "latency = 160 ns ± 10%".'
    )
    experiment: Texts = Field((), description="The experiments in each of which it must hold.")
    where: Chosen = Field((), description="It is claimed only at these values.")
    stat: Statistic = Field(
        "", description="median, mean, min, max, or a percentile; by default the experiment's."
    )
    source: str = Field("", description="Whom it quotes. A quotation never changes the exit status.")
    hardware: Texts = Field((), description="The boards or CPUs that a quoted number is for.")

    @model_validator(mode="after")
    def _can_be_judged(self) -> Self:
        if any("platform" in dict(term.selection) for term in self.holds.terms):
            raise BadValueError(
                "a claim is judged on each platform by itself, since both sides must come from one run",
                "Limit it with where = { platform = … }. `memscope compare` compares two platforms.",
                "holds",
            )
        if "experiment" in dict(self.where):
            raise BadValueError("where cannot select an experiment", "Use the claim's `experiment`.", "where")
        if self.hardware and not self.is_quotation:
            raise BadValueError(
                "only a quotation takes `hardware`, since a misspelt name would switch a gate off",
                "Add its `source`, or limit it with where = { platform = … }.",
                "hardware",
            )
        if not all(_phrase(name).strip() for name in self.hardware):
            raise BadValueError("this names no board or CPU", 'Write it like "Jetson TX2".', "hardware")
        if self.counts_deadlines and self.statistic not in ("mean", "min", "max"):
            raise BadValueError(
                f"the {self.stat} of {DEADLINE_MET} is 1 even where deadlines were missed",
                'Use "mean" for the share that was met, or "min" to claim that none was missed.',
                "stat",
            )
        return self

    @property
    def title(self) -> str:
        return " ".join(self.says.split()) or self.holds.text

    @property
    def is_quotation(self) -> bool:
        return bool(self.source.strip())

    @property
    def counts_deadlines(self) -> bool:
        return any(term.name == DEADLINE_MET for term in self.holds.terms)

    @property
    def statistic(self) -> str:
        """`stat`, or its default. A percentile that has a name of its own goes by that."""
        if self.stat or not self.counts_deadlines:
            return usual_name(self.stat) or "median"
        return "min" if self._says_that_all_deadlines_are_met() else "mean"

    def statistic_in(self, subject: str, judged_by: Callable[[str, str], str]) -> str:
        """Without a `stat`, it takes the one that its terms' experiments judge them by, if they agree.

        `judged_by` gives the statistic for the name of an experiment and that of a variable.
        """
        if self.stat or self.counts_deadlines:
            return self.statistic
        stats = {judged_by(experiment_of(term) or subject, term.name) for term in self.holds.terms}
        return stats.pop() if len(stats) == 1 else self.statistic

    def _says_that_all_deadlines_are_met(self) -> bool:
        first, *others = self.holds.comparisons
        is_bare = isinstance(first.left, Quantity) and isinstance(first.left.expression, Term)
        at_least_one = first.sign == ">=" and isinstance(first.right, Number) and first.right.value == 1
        return is_bare and at_least_one and not others

    @property
    def selected_experiments(self) -> list[str]:
        """Those that its terms select."""
        return list(dict.fromkeys(filter(None, map(experiment_of, self.holds.terms))))

    def subjects(self, known: Iterable[str]) -> list[str]:
        """The experiments in each of which it must hold, in lower case."""
        if all(map(experiment_of, self.holds.terms)):
            return self.selected_experiments[:1]
        return [fold(name) for name in self.experiment or known]

    def experiments(self, known: Iterable[str]) -> list[str]:
        """All that it reads, in lower case."""
        return list(dict.fromkeys([*self.subjects(known), *self.selected_experiments]))

    @property
    def platforms(self) -> tuple[str, ...]:
        """Those that it is limited to, if any."""
        return dict(self.where).get("platform", ())

    @property
    def is_about_sd_vbs(self) -> bool:
        choices = (*self.where, *(choice for term in self.holds.terms for choice in term.selection))
        return any(fold(value).startswith(f"{SD_VBS}/") for _, values in choices for value in values)

    def is_for(self, names: Iterable[str]) -> bool:
        """Whether a machine that goes by these names is its `hardware`, or it names none."""
        found = (_phrase(wanted) in _phrase(name) for name in names for wanted in self.hardware)
        return not self.hardware or any(found)

    def why_not_judged(self, platform: str, experiments: Collection[str]) -> str:
        """Empty if a run of these experiments can judge it."""
        if self.platforms and fold(platform) not in map(fold, self.platforms):
            return "it is about another platform"
        absent = (name for name in self.experiments(experiments) if name not in map(fold, experiments))
        return next((f'the experiment "{name}" was left out' for name in absent), "")


def _phrase(name: str) -> str:
    """Its words, each between blanks, so that one phrase is in another only whole and in order.

    "Xeon E5-2666" is in "Intel(R) Xeon(R) CPU E5-2666 v3", and "Jetson Nano" is not in "Jetson Orin Nano".
    """
    words = re.findall(r"[^\W_]+", re.sub(r"\((?:r|tm)\)|\bcpu\b", " ", name.casefold()))
    return f" {' '.join(words)} "


def experiment_of(term: Term) -> str:
    """The experiment that a term selects, in lower case; empty if it selects none."""
    return fold(dict(term.selection).get("experiment", [""])[0])


def with_experiments(claim: Claim, names: Sequence[str]) -> Claim:
    """The claim with `experiment` as the campaign spells it. It is empty if each term selects its own."""
    known = {fold(name): name for name in names}
    for key, written in (("experiment", claim.experiment), ("holds", claim.selected_experiments)):
        for name in written:
            if fold(name) not in known and name.lower().endswith(".nc"):
                raise BadValueError(
                    "a claim is judged on what this campaign measures, and not on a file",
                    "`memscope compare` compares results with a file.",
                    key,
                )
            if fold(name) not in known:
                raise BadValueError(f'there is no experiment "{name}"', suggest(name, names), key)
    if all(map(experiment_of, claim.holds.terms)):
        return claim.model_copy(update={"experiment": ()})
    if not claim.experiment and len(names) > 1:
        raise BadValueError(
            "the claim does not say which experiment it is about",
            f'Add experiment = "NAME". {suggest("", names)}',
        )
    return claim.model_copy(update={"experiment": tuple(known[fold(n)] for n in claim.experiment or names)})
