"""What `platform verify` asks of a check. A check is one module in checks/, which is found by listing."""

from collections.abc import Iterable, Sequence
from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from memscope.decisions.verify import checks as folder
from memscope.decisions.verify.bench import Bench, Evidence
from memscope.decisions.verify.campaigns import Written, other_cores, shipped_campaign
from memscope.decisions.verify.numbers import with_unsteady_samples
from memscope.results.verification import Falsified, Number, Outcome, Verdict

NOTHING = Falsified()


class SkippedError(Exception):
    """The machine lacks what a check needs. The text says what, as in "the kernel shows no PMU"."""


class Check:
    """Its members are in the order of their use. A plain check sets only the first four."""

    name: str
    """As in `--json`. Its shipped campaign is campaigns/verify/NAME.toml."""
    says: str
    """What holds if it passes: a sentence without its full stop."""
    cause: str
    """The likely cause of a failure."""
    remedy: str
    order = 100
    """Checks are listed by this, and then by name."""

    def basis(self, bench: Bench) -> str:
        """Of a mechanism's check: what it assumes that the machine's state leaves out. See `Proof`."""
        return ""

    def campaign(self, bench: Bench) -> Written:
        """Its experiments and claims. Those of all checks are built and measured together.

        An experiment's name begins with the check's, and each claim names its experiment. If the machine
        refuses the campaign, the check is skipped with the reason; so it is if this raises `SkippedError` or
        `LackingError`. A check that measures all by itself, in `conclude`, returns {}.
        """
        return shipped_campaign(self.name)

    def conclude(self, bench: Bench, evidence: Evidence) -> Outcome:
        """`evidence` is that of its own campaign. It may measure more on `bench`, or raise `SkippedError`.

        If the outcome is a failure or unclear, `campaign` and this are called once more.
        """
        return self.outcome(evidence.numbers, failures=evidence.failures)

    def outcome(
        self,
        numbers: Iterable[Number],
        *,
        failures: Sequence[str] = (),
        cause: str = "",
        remedy: str = "",
        descriptor: Iterable[str] = (),
        falsified: Falsified = NOTHING,
    ) -> Outcome:
        """Its verdict is the worst of the numbers'. `failures` say why points have no samples.

        `cause` and `remedy` replace the check's own. They and `falsified` count only if it fails.
        """
        numbers = tuple(numbers)
        verdict = _worst({number.verdict for number in numbers})
        outcome = Outcome(
            check=self.name, says=self.says, verdict=verdict, numbers=numbers, descriptor=tuple(descriptor)
        )
        if verdict == "fail":
            reasons = {"cause": cause or self.cause, "remedy": remedy or self.remedy, "falsified": falsified}
            return outcome.model_copy(update=reasons)
        if verdict == "unclear":
            return outcome.model_copy(update={"cause": _why_unclear(numbers, failures)})
        return outcome


class ClockCheck(Check):
    """Holds a clock under stress against the same alone."""

    def campaign(self, bench: Bench) -> Written:
        return on_the_other_cores(super().campaign(bench), bench)

    def conclude(self, bench: Bench, evidence: Evidence) -> Outcome:
        numbers = with_unsteady_samples(self.campaign(bench), evidence.datasets)
        return self.outcome(numbers, failures=evidence.failures)


def on_the_other_cores(campaign: Written, bench: Bench) -> Written:
    """Narrows `stressors = [0, "all"]` to one on each other core, since an SMT sibling slows any loop."""
    if not (count := other_cores(bench.machine)):
        raise SkippedError("there is no second core for a stressor")
    for experiment in campaign["experiment"].values():
        if experiment.get("stressors") == [0, "all"]:
            experiment["stressors"] = [0, count]
    return campaign


def _worst(verdicts: set[Verdict | None]) -> Verdict:
    if "fail" in verdicts:
        return "fail"
    return "pass" if "pass" in verdicts and "unclear" not in verdicts else "unclear"


def _why_unclear(numbers: Sequence[Number], failures: Sequence[str]) -> str:
    if failures:
        return f"A point failed: {failures[0]}"
    doubt = next(
        (number.doubt for number in numbers if number.doubt), "a figure is missing or near its bound"
    )
    return f"It cannot be told, since {doubt}. Other work on the machine may be the cause."


@cache
def all_checks() -> tuple[Check, ...]:
    modules = (import_module(f"{folder.__name__}.{each.name}") for each in iter_modules(folder.__path__))
    found: list[Check] = [module.CHECK for module in modules if hasattr(module, "CHECK")]
    return tuple(sorted(found, key=lambda check: (check.order, check.name)))
