"""`--offline`: which state of the machine is drawn, and what the campaign's files and samples were then."""

from dataclasses import replace
from pathlib import Path

from memscope.campaign.experiment import USUAL_ROUNDS, Case, Experiment
from memscope.campaign.files import only_redrawing
from memscope.campaign.reading import Campaign, campaign_of
from memscope.campaign.sweep import single
from memscope.errors import Location, UnsupportedError
from memscope.planner.plan import ExperimentPlan, Plan
from memscope.results.identity import PointNames
from memscope.results.ledger import RunFile, run_files
from memscope.results.records import Context


def _refusal(folder: Path, wanted: str, known: list[str]) -> UnsupportedError:
    choice = ", ".join(f'"{each}"' for each in dict.fromkeys(known))
    return UnsupportedError(
        f"there are no records {wanted}", f"Choose from: {choice}.", Location(str(folder))
    )


def _candidates(folder: Path, label: str | None, address: str | None) -> list[RunFile]:
    runs = [run for run in run_files(folder) if not run.is_empty]
    if not runs:
        raise UnsupportedError(
            "there are no records to draw from", "Run without --offline.", Location(str(folder))
        )
    labelled = [run for run in runs if label in (None, run.header.context.label)]
    if not labelled:
        raise _refusal(folder, f'with the label "{label}"', [run.header.context.label for run in runs])
    addresses = [run.header.context.machine.address for run in labelled]
    # Older records do not say which machine they are of.
    wanted = address if address in addresses else ""
    found = [run for run, own in zip(labelled, addresses, strict=True) if address is None or own == wanted]
    if not found:
        raise _refusal(folder, f"of the machine at {address}", addresses)
    return found


def recall(
    campaign: Campaign, folder: Path, label: str | None, address: str | None
) -> tuple[Campaign, Context]:
    """The state that was last measured with this label and at this address, where those are given."""
    runs = _candidates(folder, label, address)
    context = runs[-1].header.context
    names: dict[str, tuple[str, ...]] = {}
    for run in runs:
        if run.header.context.digest == context.digest:
            names |= run.header.files
    if not names:
        return campaign, context
    with only_redrawing(names):
        return campaign_of(campaign.document, campaign.name), context


def with_stored_samples(campaign: Campaign, plan: Plan, folder: Path, context: Context) -> Campaign:
    """The campaign itself, unless it leaves `samples` to a default that was another when it was measured.

    That default follows from `stat` and the deadline, which may be edited without measuring again.
    """
    takes = (
        take
        for run in run_files(folder)
        if run.header.context.digest == context.digest and not run.is_empty
        for take in run.header.takes
    )
    stored: dict[str, list[tuple[int, int]]] = {}
    for name, _, samples, rounds in (point for take in takes for point in take.points):
        stored.setdefault(name, []).append((samples, rounds))
    names, planned = PointNames(plan), {each.name: each for each in plan.experiments}

    def as_measured(case: Case, experiment: ExperimentPlan) -> Case:
        given, cases = case.settings.model_fields_set, experiment.dimensions.get("case", ())
        own = (cell.point for cell in experiment.cells if not cases or cases[cell.place[0] or 0] == case.name)
        if "samples" in given or (point := next(own, None)) is None:
            return case
        timings = stored.get(names.of(point).settings, [])
        if not timings or plan.points[point].timing.samples in dict(timings):
            return case
        samples, rounds = timings[-1]
        update = {"samples": single(samples)}
        if "rounds" not in given and rounds != USUAL_ROUNDS:
            update["rounds"] = single(rounds)
        return replace(case, settings=case.settings.model_copy(update=update))

    def with_its_cases(experiment: Experiment) -> Experiment:
        if experiment.name not in planned:
            return experiment
        return replace(
            experiment, cases=tuple(as_measured(each, planned[experiment.name]) for each in experiment.cases)
        )

    experiments = tuple(map(with_its_cases, campaign.experiments))
    # Settings compare equal whether a value is written or left to its default.
    before, after = (
        [id(case) for each in side for case in each.cases] for side in (campaign.experiments, experiments)
    )
    return campaign if before == after else replace(campaign, experiments=experiments)
