"""The records of one job: those that it stands on, and the visits that it still has to make."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from memscope.campaign.reading import Campaign
from memscope.planner.plan import ExperimentPlan, Interpretation, Plan
from memscope.planner.visits import Visit
from memscope.report.plan import FigurePlan
from memscope.results import reuse
from memscope.results.identity import digest
from memscope.results.ledger import Ledger
from memscope.results.records import Content, Context, Intent, RecordWriter
from memscope.results.reuse import Reason
from memscope.results.samples import extraction_fault
from memscope.workflow.bases import Bases, choose_bases
from memscope.workflow.planning import Options


class JobRecords:
    def __init__(
        self,
        folder: Path,
        campaign: Campaign,
        plan: Plan,
        figures: Sequence[FigurePlan],
        context: Context,
        options: Options,
        *,
        any_code: bool,
    ) -> None:
        """Decides what is reused, and what is to be measured."""
        self._folder, self._campaign, self._context = folder, campaign, context
        self._options, self._any_code = options, any_code
        self.ledger = self._read(plan)
        """All records of this state of the machine."""
        self.bases: Bases = dict(choose_bases(self.ledger, campaign, figures, options))
        self._redrawn: dict[str, Ledger] = {}
        self._writer: RecordWriter | None = None

    def _read(self, plan: Plan) -> Ledger:
        return Ledger(self._folder, self._context.digest, plan, any_code=self._any_code)

    @property
    def pending(self) -> list[Visit]:
        return list(dict.fromkeys(visit for basis in self.bases.values() for visit in basis.pending))

    @property
    def anything_measured(self) -> bool:
        return any(basis.ledger.anything_measured(basis.points) for basis in self.bases.values())

    @property
    def has_grown(self) -> bool:
        return self._writer is not None and self._writer.has_records

    def take_if_finished(self, plan: Plan) -> bool:
        """For the plan of one experiment that this run does not measure."""
        (experiment,) = plan.experiments
        basis = reuse.stored(self._read(plan), experiment.needed_points)
        if not basis.pending:
            self._redrawn[experiment.name] = basis.ledger
        return not basis.pending

    def of(self, experiment: ExperimentPlan) -> Ledger:
        if experiment.name in self._redrawn:
            return self._redrawn[experiment.name]
        return next(basis.ledger for names, basis in self.bases.items() if experiment.name in names)

    def digest_of(self, experiments: Iterable[ExperimentPlan]) -> str:
        """Changes with any record that these experiments are drawn from."""
        ids: list[str] = []
        for experiment in experiments:
            ledger = self.of(experiment)
            for point in experiment.needed_points:
                entries = [*(entry for _, entry in ledger.entries(point)), ledger.failure(point)]
                ids += (entry.id for entry in entries if entry)
        return digest(ids)

    def going_on(self) -> str:
        """The command with which a run goes on, once it has been interrupted."""
        if self._options.fresh:
            programs = self._campaign.users_programs
            return f"the same command {'with --reuse in place of' if programs else 'without'} --fresh"
        always_anew = (Reason.FRESH, Reason.PROGRAMS, Reason.INTERRUPTED_PROGRAMS)
        if any(basis.reason in always_anew for basis in self.bases.values()):
            return "the same command with --reuse"
        return "the same command"

    @contextmanager
    def recording(self, contents: Iterable[Content] = ()) -> Iterator[RecordWriter]:
        """A new file for the pending visits. Once it is closed, its records count."""
        unfinished = {names: basis for names, basis in self.bases.items() if basis.pending}
        intent = Intent(
            takes=tuple(basis.take() for basis in unfinished.values()),
            files=self._campaign.pushed,
            contents=tuple(contents),
        )
        with RecordWriter(self._folder, self._context, intent, self.going_on()) as self._writer:
            yield self._writer
        self.ledger = self._read(self.ledger.plan)
        for names, basis in unfinished.items():
            self.bases[names] = replace(basis, ledger=self.ledger.within({*basis.run_ids, self._writer.run}))

    def failures(self) -> list[str]:
        """The cause for each point that failed."""
        causes: dict[tuple[int, Interpretation | None], str] = {}
        for experiment in self.ledger.plan.experiments:
            ledger = self.of(experiment)
            for point in experiment.needed_points:
                if failure := ledger.failure(point):
                    causes[point, None] = failure.read()["error"]
            searched = (
                (cell.point, cell.interpretation) for cell in experiment.cells if cell.interpretation.extract
            )
            for point, interpretation in dict.fromkeys(searched):
                records = (entry.read() for _, entry in ledger.entries(point) if entry)
                faults = filter(None, (extraction_fault(record, interpretation) for record in records))
                if (point, None) not in causes and (fault := next(faults, "")):
                    causes[point, interpretation] = fault
        return list(causes.values())
