"""One campaign on one platform: the steps from its plan to its datasets."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path

from memscope.build.binaries import build
from memscope.build.sources import make_sources
from memscope.campaign.reading import Campaign, file_stem
from memscope.errors import InputError, Location, RunError
from memscope.machine.devices import with_commands
from memscope.planner.lookup import lookup_on
from memscope.planner.plan import Group
from memscope.planner.planner import make_plan
from memscope.planner.visits import Visit, schedule, visits_of
from memscope.report.labels import Labels, one_line
from memscope.report.plan import plan_figures
from memscope.results.identity import digest
from memscope.results.outline import outline_of
from memscope.results.ownership import check_unedited, replacing_ours, write_tree
from memscope.results.records import Context
from memscope.results.sharing import shareable
from memscope.runner.measure import Measurement, Watchers
from memscope.runner.protocol import requests
from memscope.workflow import keeping
from memscope.workflow.connected import ConnectedPlatform
from memscope.workflow.contents import contents_of
from memscope.workflow.false_data import refuse_false_data
from memscope.workflow.folder import write_if_changed
from memscope.workflow.job_records import JobRecords
from memscope.workflow.planning import Options, Planned
from memscope.workflow.progress import ProgressDisplay
from memscope.workflow.recall import recall, with_stored_samples
from memscope.workflow.status import expected_time, status_lines
from memscope.workflow.verified import kept_verification

_MOST_FAILURES_SHOWN = 5


class NothingMeasuredError(RunError):
    """Every point of a campaign has failed."""


def _group_json(group: Group) -> dict[str, object]:
    return group._asdict() | {
        "workload": group.workload._asdict(),
        "program": group.program and vars(group.program),
    }


def verified_since(context: Context) -> Context:
    """The records' own outcomes stand where none are kept, as on another computer."""
    if context.verification is None:
        return context
    kept = kept_verification(context.verification.state, context.label)
    return context.model_copy(update={"verification": kept}) if kept.outcomes else context


class Job:
    def __init__(
        self, campaign: Campaign, connected: ConnectedPlatform, options: Options, results: Path
    ) -> None:
        """Probes and plans; whatever is refused is refused here, before anything is written."""
        self.campaign, self.connected, self._options = campaign, connected, options
        self.key = f"{campaign.name}/{connected.platform.name}"
        self.name = f"{campaign.name} on {connected.platform.name}"
        self.folder = results / self.key
        self.home = campaign.document.path.absolute().parent
        """The campaign's folder. It is found now, since Snakemake moves the process to the results folder."""
        self._build, self._runs = self.folder / "build", self.folder / "runs"
        stored = connected.reported
        if options.offline:
            if stored is None:
                address = connected.target.address if options.ssh else None
                self.campaign, stored = recall(campaign, self._runs, options.label, address)
                stored = verified_since(stored)
            machine = with_commands(stored.machine, connected.platform.descriptor)
            conditions, port, lookup = None, stored.engine, None
        else:
            connected.survey_for(campaign.experiments)
            (machine, conditions), port, lookup = (
                connected.probed,
                connected.port,
                lookup_on(connected.target),
            )
        where = (options.only, connected.platform, machine, conditions, port, lookup)
        planned = Planned.make(self.campaign, *where)
        if options.offline and stored:
            as_measured = with_stored_samples(self.campaign, planned.plan, self._runs, stored)
            if as_measured is not self.campaign:
                self.campaign, planned = as_measured, Planned.make(as_measured, *where)
        if not options.offline:
            refuse_false_data(self.campaign, planned.plan, connected.verification)
        self.plan, self.figures, self.not_judged = planned.plan, planned.figures, planned.not_judged
        self._outlines = planned.outlines
        self._plan_of = partial(make_plan, machine=machine, conditions=conditions, port=port, lookup=lookup)
        self.context = stored or connected.context
        self.experiments = {file_stem(experiment.name): experiment for experiment in self.plan.experiments}
        """By the stem of each dataset. With `--only`, `read_records` adds those that are merely redrawn."""
        self.records: JobRecords

    def read_records(self) -> None:
        any_code = self._options.offline and not self.connected.reported
        self.records = JobRecords(
            self._runs, self.campaign, self.plan, self.figures, self.context, self._options, any_code=any_code
        )
        if self._options.only and self.records.ledger.runs:
            self._add_finished_experiments()

    def _add_finished_experiments(self) -> None:
        """Those that `--only` leaves out stay in the report, if they were measured in this same state."""
        outlines = dict(self._outlines)
        for experiment in self.campaign.experiments:
            # It may be left out precisely because this machine cannot run it.
            with suppress(InputError):
                if experiment.name in outlines:
                    continue
                plan = self._plan_of([experiment])
                if self.records.take_if_finished(plan):
                    self.experiments[file_stem(experiment.name)] = plan.experiments[0]
                    outlines[experiment.name] = outline_of(plan, plan.experiments[0])
        left_out = [each.name for each in self.campaign.experiments if each.name not in outlines]
        self.figures = plan_figures(self.campaign.figures, outlines, self.campaign.document, left_out)

    def _all_visits(self) -> list[Visit]:
        return [visit for point in range(len(self.plan.points)) for visit in visits_of(self.plan, point)]

    @cached_property
    def _sources(self) -> dict[str, str]:
        return make_sources(self.plan.tables, self.plan.machine.arch, self.plan.port, self.plan.additions)

    @cached_property
    def _build_digest(self) -> str:
        return digest(self._sources, self.connected.toolchain.model_dump(mode="json"), self.context.digest)

    def set_out(self) -> None:
        """Writes what the DAG starts from, and removes the outputs that no longer hold."""
        keeping.check_build_folder(self._build)
        if self._options.offline:
            if not (self.records.anything_measured or self.records.failures()):
                raise InputError(
                    "the last run has no record of any of this campaign's points",
                    "Run without --offline.",
                    Location(str(self._runs)),
                )
            self._stamp()
            return
        check_unedited(self._build / "src")
        write_if_changed(self._build / "machine.json", self.plan.machine.model_dump_json(indent=1))
        write_if_changed(self._build / "plan.json", self._plan_json())
        built = self._build / "built-from"
        if not built.is_file() or built.read_text() != self._build_digest:
            (self._build / "agent").unlink(missing_ok=True)
        if self.records.pending:
            (self._build / "measured").unlink(missing_ok=True)
        else:
            self._stamp()

    def _plan_json(self) -> str:
        plan = shareable(self.plan)
        return json.dumps(
            {
                "engine": plan.port,
                "sources": self._build_digest,
                "loops": plan.tables.recipes,
                "pools": [pool.name for pool in plan.tables.pools],
                "event_sets": [[asdict(event) for event in events] for events in plan.tables.event_sets],
                "groups": [_group_json(group) for group in plan.groups],
                "points": [{"groups": point.groups, **point.timing._asdict()} for point in plan.points],
                "dimensions": {experiment.name: experiment.dimensions for experiment in plan.experiments},
            },
            default=str,
        )

    def _stamp(self) -> None:
        """Stands in the DAG for the records, which Snakemake must never delete."""
        write_if_changed(self._build / "measured", self.records.digest_of(self.experiments.values()))

    def status(self) -> str:
        """What is to be measured, what is reused from when, and why."""
        lines = status_lines(self.name, self.records, self.context, offline=self._options.offline)
        names = {file_stem(each.name): each.name for each in self.campaign.experiments}
        for file in keeping.other_datasets(self.folder, self.experiments):
            if file.stem in names:
                lines.append(
                    f"  {names[file.stem]}: leaves the results, since it has no whole measurement with this"
                    " label, machine and campaign. Its records stay."
                )
        return "\n".join(lines)

    def _write_sources(self) -> None:
        files = {name: text.encode(errors="surrogateescape") for name, text in self._sources.items()}
        write_tree(self._build / "src", files)

    def generate(self) -> None:
        self._write_sources()
        lines = requests(shareable(self.plan), schedule(self.plan, self._all_visits()))
        with (self._build / "requests.txt").open("w") as file:
            file.writelines(f"{line}\n" for line in lines)

    def build(self, meanwhile: Callable[[], None] = lambda: None) -> None:
        self._write_sources()
        with self.connected.turn:
            build(
                self._build,
                self.connected.toolchain,
                self.plan.machine,
                self.connected.target,
                self.plan.products,
                only=self._sources,
                meanwhile=meanwhile,
            )
        (self._build / "built-from").write_text(self._build_digest)

    def measure(self, display: ProgressDisplay, stop: threading.Event) -> None:
        if self.records.pending:
            with self.connected.turn:
                self._measure(display, stop)
        self._stamp()

    def _measure(self, display: ProgressDisplay, stop: threading.Event) -> None:
        connected, visits = self.connected, self.records.pending
        installation = connected.installation(self._build, self.campaign.name, self.plan)
        earlier = {
            visit.point: basis.ledger for basis in self.records.bases.values() for visit in basis.pending
        }
        causes: set[str] = set()

        def show_failure(point: int, cause: str) -> None:
            if cause not in causes and len(causes) < _MOST_FAILURES_SHOWN:
                causes.add(cause)
                display.say(f"{self.name}: {self._place_of(point)} failed, and is given up: {cause.strip()}")

        task = display.begin(self.name, expected_time(self.plan, visits))
        watchers = Watchers(display.say, task.advance, show_failure, stop, connected.check_unchanged)
        try:
            contents = contents_of(self.campaign, self.plan, self._build, self.home)
            with self.records.recording(contents) as records:
                limit = self._options.time_limit
                Measurement(self.plan, earlier, installation, records, watchers, limit).run(visits)
        finally:
            display.end(task)

    def _place_of(self, point: int) -> str:
        experiment = next(each for each in self.plan.experiments if point in each.needed_points)
        cell = next((cell for cell in experiment.cells if cell.point == point), None)
        if cell is None:
            return one_line(f"{experiment.name} (alone)", 200)
        keys = {
            name: values[place]
            for (name, values), place in zip(experiment.dimensions.items(), cell.place, strict=True)
            if place is not None and len(values) > 1
        }
        return one_line(
            f"{experiment.name} ({Labels(experiment.keys).describe(keys, keys)})"
            if keys
            else experiment.name,
            200,
        )

    def dataset_path(self, stem: str) -> Path:
        return self.folder / f"{stem}.nc"

    def write_dataset(self, stem: str) -> None:
        from memscope.results.dataset import make_dataset
        from memscope.results.storage import save_csv, save_dataset

        names = {
            "title": self.campaign.title,
            "campaign": self.campaign.name,
            "campaign_text": self.campaign.document.text,
            "platform": self.connected.platform.name,
        }
        experiment = self.experiments[stem]
        ledger = self.records.of(experiment)
        dataset = make_dataset(ledger.plan, experiment, ledger, self.context, names)
        for other in keeping.other_datasets(self.folder, self.experiments):
            keeping.retire(other)
        with replacing_ours(self.dataset_path(stem)) as partial:
            save_dataset(dataset, partial)
        with replacing_ours(self.folder / f"{stem}.csv") as partial:
            save_csv(dataset, partial)
