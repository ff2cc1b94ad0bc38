"""What `platform verify` found of a machine, as records and datasets carry it."""

from collections.abc import Iterable
from typing import Literal, Self

from memscope.machine.model import Facts

Verdict = Literal["pass", "fail", "unclear", "skipped"]


class Number(Facts):
    """One measured figure of a check. What is not known is None."""

    says: str
    value: float | None = None
    low: float | None = None
    high: float | None = None
    unit: str = ""
    bound: str = ""
    """What the value must be, such as `> 0.75`. A figure without one only informs."""
    place: str = ""
    """Where it was measured, if the check has several points."""
    verdict: Verdict | None = None
    doubt: str = ""
    """Why it is unclear, as a clause."""
    terms: tuple["Number", ...] = ()
    """The measurements that it is worked out from."""


class Falsified(Facts):
    """What gives false data once a check has failed. A campaign that uses any of it is refused."""

    pools: tuple[str, ...] = ()
    events: tuple[str, ...] = ()
    """Events that must not be counted, by their canonical names."""
    meters: tuple[tuple[str, str], ...] = ()
    """`reads` or `writes`, each with an event by which the regulator must not count that traffic."""

    def __and__(self, other: "Falsified") -> "Falsified":
        return Falsified(
            pools=tuple(each for each in self.pools if each in other.pools),
            events=tuple(each for each in self.events if each in other.events),
            meters=tuple(each for each in self.meters if each in other.meters),
        )


class Outcome(Facts):
    """Of one check."""

    check: str
    says: str
    verdict: Verdict
    at: str = ""
    """When it was judged, in UTC."""
    numbers: tuple[Number, ...] = ()
    cause: str = ""
    """The likely cause of a failure, or why the check is skipped or unclear."""
    remedy: str = ""
    descriptor: tuple[str, ...] = ()
    """Lines of YAML that the descriptor should have."""
    falsified: Falsified = Falsified()
    tries: int = 1
    basis: str = ""
    """What it assumed of the machine, such as a map of its banks. A pass holds only for that."""


class Verification(Facts):
    """The checks that stand behind a machine's numbers. It has no outcome if it was never verified."""

    state: str
    """The digest of the machine and its state."""
    label: str = ""
    """The one under which the checks ran."""
    outcomes: tuple[Outcome, ...] = ()

    @property
    def failures(self) -> list[Outcome]:
        return [each for each in self.outcomes if each.verdict == "fail"]

    def updated(self, outcomes: Iterable[Outcome]) -> Self:
        """Only a pass clears a failure."""
        by_check = {each.check: each for each in self.outcomes}
        failed = {each.check for each in self.failures}
        for outcome in outcomes:
            if outcome.check not in failed or outcome.verdict in ("pass", "fail"):
                by_check[outcome.check] = outcome
        return self.model_copy(update={"outcomes": tuple(by_check.values())})
