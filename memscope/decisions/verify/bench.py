"""The machine under test: what a check may ask of it, and what a measurement gives back."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import xarray as xr

from memscope.decisions.verify.campaigns import Written
from memscope.decisions.verify.numbers import numbers_of
from memscope.errors import InputError
from memscope.isolation.mechanism import Mechanism
from memscope.machine.model import Conditions, Machine, Port
from memscope.planner.plan import Plan
from memscope.results.verification import Number
from memscope.workflow.chain import CampaignChain, campaign_text


@dataclass(frozen=True)
class Evidence:
    datasets: Mapping[str, xr.Dataset] = field(default_factory=dict)
    """By experiment."""
    claims: Sequence[tuple[str, Number]] = ()
    """What the claims came to, each behind the name of its experiment."""

    @property
    def numbers(self) -> list[Number]:
        return [number for _, number in self.claims]

    @property
    def failures(self) -> list[str]:
        """The first line of each cause for which a point has no samples."""
        causes = (cause for each in self.datasets.values() for cause in each["failure"].values.ravel())
        return list(dict.fromkeys(str(cause).partition("\n")[0] for cause in causes if cause))

    def of(self, experiments: Collection[str]) -> "Evidence":
        return Evidence(
            {name: each for name, each in self.datasets.items() if name in experiments},
            [(name, number) for name, number in self.claims if name in experiments],
        )


class Bench:
    def __init__(self, chain: CampaignChain) -> None:
        self.chain = chain
        self._suffix = ""

    @property
    def machine(self) -> Machine:
        return self.chain.machine

    @property
    def conditions(self) -> Conditions:
        return self.chain.connected.probed[1]

    @property
    def port(self) -> Port:
        return self.chain.connected.port

    def surveyed(self, mechanism: Mechanism) -> Machine:
        """The machine, with the facts that are read only for this mechanism."""
        self.chain.connected.survey_with(mechanism)
        return self.machine

    def plan(self, campaign: Written, port: Port | None = None) -> Plan:
        """Raises an `InputError` if the machine cannot run it."""
        return self.chain.plan(campaign, port)

    def refusal(self, campaign: Written, port: Port | None = None) -> str:
        """Why the machine cannot run it; empty if it can."""
        try:
            self.plan(campaign, port)
        except InputError as fault:
            return fault.cause_without_key
        return ""

    def measure(self, name: str, campaign: Written, port: Port | None = None) -> Evidence:
        """Always on fresh samples. Each call costs a build, and `name` is its folder among the results."""
        datasets = self.chain.measure(
            name + self._suffix, campaign_text(campaign), port=port, even_if_all_fail=True
        ).datasets
        return Evidence(datasets, numbers_of(campaign, datasets))

    def begin_again(self, checks: Sequence[str]) -> None:
        """The second try's results are kept beside the first's."""
        self._suffix = "-again"
        self.chain.display.say(f"Measuring again what did not pass: {', '.join(checks)}.")
