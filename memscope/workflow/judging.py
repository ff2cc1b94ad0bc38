"""A job's claims, judged on its datasets."""

from collections.abc import Sequence

from memscope.analysis.claims import Judgement, Verdict, judge
from memscope.analysis.source import Source
from memscope.campaign.claim import Claim
from memscope.campaign.reading import file_stem
from memscope.results.storage import load_dataset
from memscope.workflow.job import Job


def judge_claims(job: Job) -> list[Judgement]:
    """An experiment that `--only` leaves out may stay in the report, but this run does not vouch for it."""
    names = [each.name for each in job.plan.experiments]
    folder = job.campaign.document.path.absolute().parent
    sources = [Source.of(load_dataset(job.dataset_path(file_stem(name))), name, folder) for name in names]
    return judge_as_planned(job.campaign.claims, job.not_judged, sources)


def judge_as_planned(
    claims: Sequence[Claim], not_judged: Sequence[str], sources: Sequence[Source]
) -> list[Judgement]:
    """`not_judged` is the plan's."""
    return [
        Judgement(claim, sources[0].platform, Verdict.SKIPPED, reason) if reason else judge(claim, sources)
        for claim, reason in zip(claims, not_judged, strict=True)
    ]
