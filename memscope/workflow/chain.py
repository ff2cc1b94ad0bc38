"""Campaigns that memscope writes itself, each from the results of those before, for one machine."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import tomli_w

from memscope.campaign.reading import Campaign, campaign_of
from memscope.errors import InputError
from memscope.inputs.toml import parse_toml
from memscope.machine.descriptor import CacheEntry
from memscope.machine.model import Machine, Port
from memscope.machine.platform import Platform, load_platform
from memscope.planner.plan import Plan
from memscope.planner.planner import make_plan
from memscope.report.verification import failure_line
from memscope.results.ownership import replacing_ours
from memscope.runner.time_limit import TimeLimit
from memscope.workflow.connected import ConnectedPlatform
from memscope.workflow.driver import make_records
from memscope.workflow.false_data import is_of_verify, refuse_false_data
from memscope.workflow.folder import claim
from memscope.workflow.job import NothingMeasuredError
from memscope.workflow.planning import Options, Planned, check_executor
from memscope.workflow.progress import ProgressDisplay
from memscope.workflow.study import Study

if TYPE_CHECKING:
    import xarray

Keys = Mapping[str, object]
"""A table of a campaign, as TOML would give it."""
WRITTEN = " (written by memscope)"
"""Ends the name by which errors speak of such a campaign."""
Opening = Callable[[Mapping[str, "xarray.Dataset"]], Sequence[str]]
"""From the datasets by experiment, the paragraphs with which their report begins."""


@dataclass(frozen=True)
class Measured:
    datasets: Mapping[str, "xarray.Dataset"]
    """By experiment."""
    folder: Path
    """Of the campaign on the platform."""
    measuring: float
    """Seconds that the measurement took, without the build and the other steps."""
    failures: Sequence[str] = ()
    """As the records have them: with the end of a program's output, which a dataset leaves out."""


class _TimedStudy(Study):
    measuring = 0.0
    findings: Opening | None = None

    def loaded(self) -> dict[str, "xarray.Dataset"]:
        from memscope.results.storage import load_dataset

        (job,) = self.jobs.values()
        return {each.name: load_dataset(job.dataset_path(stem)) for stem, each in job.experiments.items()}

    def opening(self, campaign: str) -> Sequence[str]:
        return self.findings(self.loaded()) if self.findings else ()

    def measure(self, key: str) -> None:
        began = time.monotonic()
        super().measure(key)
        self.measuring += time.monotonic() - began


def campaign_text(campaign: Keys) -> str:
    return tomli_w.dumps(campaign)


def lone_platform(options: Options) -> Platform:
    (name,) = options.platforms
    platform = load_platform(name, ssh=options.ssh, engine=options.engine)
    check_executor(platform, options)
    return platform


class CampaignChain:
    """One connection and one probe serve them all. `folder` is their results folder."""

    def __init__(
        self,
        platform: Platform,
        options: Options,
        folder: Path,
        display: ProgressDisplay,
        home: Path = Path(),
    ) -> None:
        """Paths in the campaigns start at `home`."""
        self.options, self.folder, self.display, self._home = options, folder, display, home
        self.connected = ConnectedPlatform(platform, options.label, display.say)
        self._held = ExitStack()
        self._claimed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._held:
            self.connected.close()

    @property
    def machine(self) -> Machine:
        return self.connected.probed[0]

    def assume_cache(self, level: int, **facts: int) -> None:
        """Plans from now on as if the descriptor gave these facts, which the machine does not publish."""
        platform, key = self.connected.platform, f"l{level}"
        entry = (platform.descriptor.caches.get(key) or CacheEntry()).model_copy(update=facts)
        caches = {**platform.descriptor.caches, key: entry}
        self.connected.close()
        self.connected = ConnectedPlatform(
            replace(platform, descriptor=platform.descriptor.model_copy(update={"caches": caches})),
            self.options.label,
            self.display.say,
        )

    def _read(self, name: str, text: str) -> Campaign:
        campaign = campaign_of(parse_toml(self._home / f"{name}{WRITTEN}", text), name)
        self.connected.survey_for(campaign.experiments)
        return campaign

    def refusal(self, experiment: Keys) -> InputError | None:
        """Why the machine cannot run this experiment, if it cannot."""
        port, verification = self.connected.port, self.connected.verification
        try:
            campaign = self._read("trial", campaign_text({"experiment": {"e": experiment}}))
            plan = make_plan(campaign.experiments, *self.connected.probed, port)
            refuse_false_data(campaign, plan, verification)
        except InputError as fault:
            return fault
        return None

    def _on(self, port: Port | None) -> ConnectedPlatform:
        return self.connected.on_port(port) if port and port != self.connected.port else self.connected

    def plan(self, campaign: Keys, port: Port | None = None) -> Plan:
        """Raises if the machine cannot run the campaign, or cannot give what its claims are about."""
        read, on = self._read("trial", campaign_text(campaign)), self._on(port)
        return Planned.make(read, (), on.platform, *on.probed, on.port).plan

    def measure(
        self,
        name: str,
        text: str,
        *,
        report: bool = False,
        quiet: bool = False,
        port: Port | None = None,
        even_if_all_fail: bool = False,
        limit: TimeLimit | None = None,
        opening: Opening | None = None,
    ) -> Measured:
        """Takes a campaign through the DAG: to its datasets, or on to its figures and report."""
        campaign = self._read(name, text)
        options = replace(self.options, time_limit=limit)
        with _TimedStudy(
            self.folder, options, ProgressDisplay(quiet=True) if quiet else self.display
        ) as study:
            study.findings = opening
            study.add_on(campaign, [self._on(port)], borrowed=True)
            for fault in study.faults.values():
                raise fault
            if not self._claimed:
                self._held.enter_context(claim(self.folder))
                self._claimed = True
                for failure in () if is_of_verify(campaign) else self.connected.verification.failures:
                    self.display.say(failure_line(failure, self.connected.platform.name))
            with replacing_ours(self.folder / f"{name}.toml") as partial:
                partial.write_text(text, "utf-8", "backslashreplace")
            make_records(study, "all" if report else "datasets")
            (job,) = study.jobs.values()
            if not (job.records.anything_measured or even_if_all_fail):
                raise NothingMeasuredError(
                    f"every point of {job.name} failed; the first: {job.records.failures()[0]}"
                )
            datasets = study.loaded()
        return Measured(datasets, self.folder / job.key, study.measuring, job.records.failures())
