"""Runs a study through Snakemake's API."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_cache_path

from memscope.campaign.reading import read_campaign
from memscope.errors import InputError, MemscopeError, RunError
from memscope.workflow.planning import Options
from memscope.workflow.progress import ProgressDisplay
from memscope.workflow.settled import is_settled, note_as_settled
from memscope.workflow.signals import endings_as_interrupts
from memscope.workflow.study import Study

if TYPE_CHECKING:
    from memscope.analysis.claims import Judgement

running: ContextVar[Study] = ContextVar("running")


@dataclass(frozen=True)
class Outcome:
    campaign: str
    report: Path
    datasets: tuple[Path, ...]
    problems: tuple[str, ...]
    """Platforms and points that failed while the rest went on."""
    claims: tuple["Judgement", ...]
    home: Path = Path()
    """The campaign's folder."""

    @property
    def status(self) -> int:
        from memscope.analysis.claims import exit_status

        return 1 if self.problems else exit_status(self.claims)


def run_campaign(file: str | Path, options: Options, results: Path, display: ProgressDisplay) -> Outcome:
    campaign = read_campaign(file, offline=options.offline, suite=options.suite)
    on_nodes = options.executor == "slurm" and not options.offline
    here = replace(options, offline=True, fresh=False, reuse=False, label=None) if on_nodes else options
    with Study(results, here, display) as study:
        if on_nodes:
            from memscope.workflow.slurm.executor import add_from_nodes

            add_from_nodes(study, campaign, options)
        else:
            study.add(campaign)
        study.set_out(keep_going=True)
        _need_a_job(study)
        if not on_nodes:
            study.tell_status()
        try:
            _make_everything(study, campaign.name)
        except KeyboardInterrupt:
            raise KeyboardInterrupt(study.interruption()) from None
        datasets = tuple(results / path for path in study.datasets(campaign.name))
        report, claims = results / campaign.name / "report.html", study.judgements(campaign.name)
        home = study.jobs_of(campaign.name)[0].home
        return Outcome(campaign.name, report, datasets, tuple(study.problems()), tuple(claims), home)


def _make_everything(study: Study, campaign: str) -> None:
    if is_settled(study, campaign):
        return
    platforms = len(study.jobs) + len(study.faults)
    while not _execute(study, "all"):
        # A report needs all its platforms, so it is made again without those that failed.
        failed = study.jobs.keys() & study.faults.keys()
        owner, fault = next(reversed(study.faults.items()))
        # A figure may ask for the very platform that is missing, and is then left out.
        wanting = len(study.jobs) < platforms and owner.startswith(f"{campaign}/figures/")
        if not failed and not wanting:
            raise fault
        for key in failed:
            del study.jobs[key]
        _need_a_job(study)
        study.list_contents()
    if not study.faults:
        note_as_settled(study, campaign)


def compile_campaign(
    file: str | Path, options: Options, results: Path, display: ProgressDisplay
) -> list[Path]:
    """The build folders."""
    with Study(results, options, display) as study:
        study.makes_products = False
        study.add(read_campaign(file, suite=options.suite))
        if not study.faults:
            study.set_out()
            _execute(study, "compile")
        if study.faults:
            raise next(iter(study.faults.values()))
        return [results / key / "build" for key in study.jobs]


def make_records(study: Study, target: str = "records") -> None:
    """The steps up to the measurement, or to a later rule of the Snakefile, for a study of one job."""
    study.set_out()
    _need_a_job(study)
    study.tell_status()
    if not _execute(study, target):
        raise next(iter(study.faults.values()))


def _need_a_job(study: Study) -> None:
    if study.jobs:
        return
    first, *others = study.faults.values()
    if all(str(other) == str(first) for other in others):
        raise first
    refused = all(isinstance(fault, InputError) for fault in study.faults.values())
    raise (InputError if refused else RunError)("\n".join(study.problems()))


@contextmanager
def _a_cache_folder(results: Path) -> Iterator[None]:
    """Snakemake cannot start without one, and a container's user or a node may have no home to write in."""
    usual = user_cache_path("snakemake")
    with suppress(OSError):
        usual.mkdir(parents=True, exist_ok=True)
    if os.access(usual, os.W_OK):
        yield
        return
    former = os.environ.get("XDG_CACHE_HOME")
    os.environ["XDG_CACHE_HOME"] = str(results / ".snakemake" / "cache")
    try:
        yield
    finally:
        del os.environ["XDG_CACHE_HOME"]
        os.environ.update({"XDG_CACHE_HOME": former} if former else {})


def _execute(study: Study, target: str) -> bool:
    """False if a step failed with an error of ours, which `study.faults` then holds."""
    from snakemake.exceptions import WorkflowError

    known = len(study.faults)
    try:
        # In the main thread, Snakemake would take SIGTERM for itself, and let a measurement go on to its end.
        with _a_cache_folder(study.results), endings_as_interrupts(), ThreadPoolExecutor(1) as pool:
            try:
                pool.submit(_call_snakemake, study, target).result()
            except KeyboardInterrupt:
                study.stop.set()
    except WorkflowError as fault:
        if len(study.faults) == known and not study.stop.is_set():
            raise RunError(
                f"Snakemake failed: {fault}", f"Its log is in {study.results}/.snakemake/log."
            ) from None
    if study.stop.is_set():
        raise KeyboardInterrupt
    for error in study.faults.values():
        if not isinstance(error, MemscopeError):
            raise error
    return len(study.faults) == known


def _call_snakemake(study: Study, target: str) -> None:
    from snakemake.api import SnakemakeApi
    from snakemake.scheduling.greedy import SchedulerSettings
    from snakemake.settings import types as settings

    running.set(study)
    with SnakemakeApi(settings.OutputSettings(enable_file_logging=True)) as api:
        logger = api.logger_manager.logger
        for handler in [each for each in logger.handlers if each.name == "DefaultStreamHandler"]:
            logger.removeHandler(handler)
        # A board takes next to nothing of a core here, so each may have one of its own.
        cores = max(len(os.sched_getaffinity(0)), len(study.jobs) + 1)
        workflow = api.workflow(
            settings.ResourceSettings(cores=cores),
            snakefile=Path(__file__).with_name("Snakefile"),
            workdir=study.results,
        )
        # profiles/default/config.yaml gives the reason for each of these settings.
        dag = workflow.dag(
            settings.DAGSettings(
                targets={target},
                force_incomplete=True,
                rerun_triggers={settings.RerunTrigger.MTIME},
                max_checksum_file_size=0,
            )
        )
        dag.execute_workflow(
            execution_settings=settings.ExecutionSettings(keep_going=True, lock=False, use_threads=True),
            scheduling_settings=settings.SchedulingSettings(scheduler="greedy"),
            scheduler_settings=SchedulerSettings(),
        )
