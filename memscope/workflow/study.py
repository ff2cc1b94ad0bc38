"""Campaigns on platforms: all that one invocation of the DAG is about."""

import hashlib
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Self

from memscope.campaign.reading import Campaign
from memscope.errors import MemscopeError, RunError
from memscope.report.labels import counted
from memscope.report.plan import FigurePlan
from memscope.resources import shipped
from memscope.results.identity import digest
from memscope.results.ownership import check_replaceable
from memscope.workflow import keeping
from memscope.workflow.connected import ConnectedPlatform
from memscope.workflow.folder import bring_back_from_the_future, claim, write_if_changed
from memscope.workflow.job import Job
from memscope.workflow.planning import Options, platforms_for
from memscope.workflow.progress import ProgressDisplay

if TYPE_CHECKING:
    from memscope.analysis.claims import Judgement


class StepError(RunError):
    """A step has failed or was interrupted, and `Study.faults` has the cause."""


@dataclass(frozen=True)
class Drawing:
    plan: FigurePlan
    datasets: tuple[str, ...]
    trigger: str
    """A file that changes with whatever else the figure depends on. All lie under the results folder."""


@cache
def presentation_digest() -> str:
    """Of the code that turns records into datasets, figures and reports."""
    package = Path(__file__).parent.parent
    folders = [
        *(package / name for name in ("results", "analysis", "report")),
        shipped("templates") / "report",
    ]
    files = sorted(path for folder in folders for path in folder.rglob("*.*") if path.suffix != ".pyc")
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def _shown(job: Job) -> str:
    """Changes with all that datasets and figures depend on, other than the records."""
    imported = [path.stat().st_mtime_ns for plan in job.figures for path in plan.imports]
    verified = job.context.verification and job.context.verification.model_dump_json()
    text = job.campaign.document.text
    return digest(text, list(job.experiments), imported, verified, presentation_digest())


def _mend_times(job: Job, now: float) -> None:
    folders = (job.folder / "build", job.folder, job.folder / "figures", job.folder.parent)
    paths = (path for folder in (*folders, job.folder.parent / "figures") for path in folder.glob("*"))
    if bring_back_from_the_future(paths, now):
        # Their order is lost, so all that is made from the records is made again.
        (job.folder / "build" / "shown").unlink(missing_ok=True)


class Study:
    def __init__(self, results: Path, options: Options, display: ProgressDisplay) -> None:
        self.results, self.options, self.display = results.absolute(), options, display
        self.jobs: dict[str, Job] = {}
        """By their folder under the results."""
        self.faults: dict[str, BaseException] = {}
        """Why a job or a step was refused or has failed."""
        self.stop = threading.Event()
        self.makes_products = True
        """False where the DAG stops at the build."""
        self.judged: dict[str, list[Judgement]] = {}
        """The claims of each job, once they have been judged."""
        self._connections: dict[str, ConnectedPlatform] = {}
        self._to_close: set[ConnectedPlatform] = set()
        self._held = ExitStack()
        # Neither matplotlib's settings nor HDF5 can be shared between threads.
        self._presenting = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def add(self, campaign: Campaign) -> None:
        """Probes and plans, all platforms at once. One that cannot take part goes to `faults`."""
        campaign.select(self.options.only)
        connections = []
        for platform in platforms_for(campaign, self.options):
            if platform.name not in self._connections:
                self._connections[platform.name] = ConnectedPlatform(
                    platform, self.options.label, self.display.say
                )
            connections.append(self._connections[platform.name])
        self.add_on(campaign, connections)

    def add_on(
        self, campaign: Campaign, connections: Sequence[ConnectedPlatform], *, borrowed: bool = False
    ) -> None:
        """The connections close with the study, unless they are `borrowed`."""
        for connected in set(() if borrowed else connections) - self._to_close:
            self._to_close.add(connected)
            self._held.callback(connected.close)

        def plan(connected: ConnectedPlatform) -> Job | MemscopeError:
            try:
                return Job(campaign, connected, self.options, self.results)
            except MemscopeError as fault:
                return fault

        with ThreadPoolExecutor(len(connections) or 1) as pool:
            # A lone platform stays in this thread, where Ctrl-C and a password prompt work best.
            outcomes = list((pool.map if len(connections) > 1 else map)(plan, connections))
        for connected, outcome in zip(connections, outcomes, strict=True):
            if isinstance(outcome, Job):
                self.jobs[outcome.key] = outcome
            else:
                self.faults[f"{campaign.name}/{connected.platform.name}"] = outcome

    def set_out(self, *, keep_going: bool = False) -> None:
        """Takes the folders, and writes the files that the DAG starts from.

        With `keep_going`, a job whose folder cannot be used goes to `faults`.
        """
        for job in list(self.jobs.values()):
            try:
                keeping.check_whose_folder(job.campaign, self.results)
                lock = self._held.enter_context(claim(job.folder))
                # The lock was just written, so it has the file system's own time.
                _mend_times(job, os.fstat(lock.fileno()).st_mtime)
                job.read_records()
                if self.makes_products:
                    keeping.adopt_shown_figures(job.folder.parent)
                    self._check_products(job)
                job.set_out()
                keeping.note_whose_folder(job.campaign, self.results)
            except MemscopeError as fault:
                if not keep_going:
                    raise
                self.faults[job.key] = fault
                del self.jobs[job.key]
                continue
            write_if_changed(job.folder / "build" / "shown", _shown(job))
            if job.records.pending:
                # Snakemake does not make a missing file for its own sake, only for one that is out of date.
                (job.folder / "build" / "shown").touch()
        self.list_contents()

    def _check_products(self, job: Job) -> None:
        """Before the DAG starts, since Snakemake deletes a step's outputs without asking."""
        campaign = job.folder.parent
        spanning = len(self.jobs_of(job.campaign.name)) > 1
        stems = [job.folder / "figures" / plan.name for plan in job.figures if not plan.spans_platforms]
        stems += [
            campaign / "figures" / each.name for each in job.figures if spanning or each.spans_platforms
        ]
        files = [Path(f"{stem}.{suffix}") for stem in stems for suffix in ("png", "pdf")]
        files += [job.folder / f"{stem}.{suffix}" for stem in job.experiments for suffix in ("nc", "csv")]
        for file in (*files, campaign / "report.html", self.results / "index.html"):
            check_replaceable(file)

    def list_contents(self) -> None:
        """What spans a campaign's platforms is made again when the choice of platforms changes.

        So is a report with claims when others of them are judged, or on other experiments.
        """
        for name in self.campaigns:
            jobs = self.jobs_of(name)
            contents = digest({job.key: _shown(job) for job in jobs})
            if jobs[0].campaign.claims:
                experiments = [each.name for each in jobs[0].plan.experiments]
                contents = digest(contents, experiments, [job.not_judged for job in jobs])
            write_if_changed(self.results / name / ".contents", contents)

    @property
    def campaigns(self) -> list[str]:
        return list(dict.fromkeys(job.campaign.name for job in self.jobs.values()))

    def jobs_of(self, campaign: str) -> list[Job]:
        return [job for job in self.jobs.values() if job.campaign.name == campaign]

    def datasets(self, campaign: str) -> list[str]:
        return [f"{job.key}/{stem}.nc" for job in self.jobs_of(campaign) for stem in job.experiments]

    def drawings(self, campaign: str) -> dict[str, Drawing]:
        """By path under the results folder, without a suffix; those that span platforms come first."""
        jobs = self.jobs_of(campaign)

        def drawing(plan: FigurePlan, among: Sequence[Job], trigger: str) -> Drawing:
            needed = (
                f"{job.key}/{stem}.nc"
                for job in among
                for stem, experiment in job.experiments.items()
                if experiment.name in plan.experiments
            )
            return Drawing(plan, tuple(needed), trigger)

        found = {
            f"{campaign}/figures/{plan.name}": drawing(plan, jobs, f"{campaign}/.contents")
            for plan in jobs[0].figures
            if plan.spans_platforms or len(jobs) > 1
        }
        for job in jobs:
            own = (plan for plan in job.figures if not plan.spans_platforms)
            shown = f"{job.key}/build/shown"
            found |= {f"{job.key}/figures/{plan.name}": drawing(plan, [job], shown) for plan in own}
        return {name: each for name, each in found.items() if name not in self.faults}

    def products(self) -> Iterator[str]:
        """Every file that users come for."""
        for campaign in self.campaigns:
            yield f"{campaign}/report.html"
            for dataset in self.datasets(campaign):
                yield from (dataset, f"{dataset.removesuffix('.nc')}.csv")
            for figure in self.drawings(campaign):
                yield from (f"{figure}.png", f"{figure}.pdf")

    def tell_status(self) -> None:
        for job in self.jobs.values():
            self.display.say(job.status())

    def opening(self, campaign: str) -> Sequence[str]:
        """The paragraphs that head its report. Only a command that writes its own campaigns has any."""
        return ()

    def judgements(self, campaign: str) -> list["Judgement"]:
        """Its datasets must have been made."""
        return [judgement for job in self.jobs_of(campaign) for judgement in self.judgements_of(job)]

    def judgements_of(self, job: Job) -> list["Judgement"]:
        if job.campaign.claims and job.key not in self.judged:
            from memscope.workflow.judging import judge_claims

            self.judged[job.key] = judge_claims(job)
        return self.judged.get(job.key, [])

    def problems(self) -> Iterator[str]:
        for owner, fault in self.faults.items():
            prefix = f"{owner.rpartition('/')[2]}: "
            yield prefix + str(fault).removeprefix(prefix)
        for job in self.jobs.values():
            for cause, count in Counter(job.records.failures()).items():
                yield f"{job.name}: {counted(count, 'point')} failed: {cause}"

    @contextmanager
    def step(self, owner: str) -> Iterator[None]:
        """Keeps a step's own error, which Snakemake would reduce to the name of its rule."""
        try:
            if self.stop.is_set():
                raise KeyboardInterrupt
            yield
        except BaseException as fault:
            self.faults.setdefault(owner, fault)
            if isinstance(fault, MemscopeError | OSError | KeyboardInterrupt):
                raise StepError(str(fault) or "interrupted") from fault
            raise

    def run_step(self, key: str, step: Callable[[Job], None]) -> None:
        with self.step(key):
            step(self.jobs[key])

    def build(self, key: str) -> None:
        """The compiler works in other processes, so this one meanwhile imports what draws the figures."""
        with self.step(key):
            self.jobs[key].build(meanwhile=self._import_figures)

    def _import_figures(self) -> None:
        if self.makes_products:
            with self._presenting:
                import_module("memscope.report.figures")

    def measure(self, key: str) -> None:
        with self.step(key):
            job = self.jobs[key]
            job.measure(self.display, self.stop)
            # The user has had time to put a file there.
            self._check_products(job)

    def write_dataset(self, key: str, stem: str) -> None:
        with self.step(key), self._presenting:
            self.jobs[key].write_dataset(stem)

    def draw(self, name: str, drawing: Drawing) -> None:
        with self.step(name), self._presenting:
            from memscope.report.figures import draw

            datasets = [self.results / path for path in drawing.datasets]
            draw(drawing.plan, datasets, self.results / f"{name}.png", self.results / f"{name}.pdf")

    def write_report(self, campaign: str) -> None:
        with self.step(campaign), self._presenting:
            from memscope.report.index import write_index
            from memscope.report.page import write_report

            figures = [self.results / f"{name}.png" for name in self.drawings(campaign)]
            datasets = [self.results / path for path in self.datasets(campaign)]
            out, home = self.results / campaign / "report.html", self.jobs_of(campaign)[0].home
            write_report(datasets, figures, out, self.judgements(campaign), self.opening(campaign), home)
            write_index(self.results)
            folders = [self.results / campaign, *(job.folder for job in self.jobs_of(campaign))]
            for folder in folders:
                keeping.remove_other_figures(folder / "figures", figures)

    def interruption(self) -> str:
        """What to tell a user who has interrupted the run."""
        commands = {job.records.going_on() for job in self.jobs.values() if job.records.has_grown}
        if not commands:
            return "Nothing was measured, and the earlier records stand."
        return f"What was measured is kept: {max(commands, key=len)} goes on from there."
