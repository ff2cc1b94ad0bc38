"""A job's claims, judged on its datasets."""

from collections.abc import Sequence

from memscope.analysis.claims import Judgement, Verdict, judge
from memscope.analysis.source import Source
from memscope.campaign.claim import Claim
from memscope.campaign.reading import file_stem
from memscope.report.loaded import load
from memscope.workflow.job import Job


def judge_claims(job: Job) -> list[Judgement]:
    """An experiment that `--only` leaves out may stay in the report, but this run does not vouch for it."""
    paths = (job.dataset_path(file_stem(each.name)) for each in job.plan.experiments)
    sources = [load(path, job.home).source for path in paths]
    return judge_as_planned(job.campaign.claims, job.not_judged, sources)


def judge_as_planned(
    claims: Sequence[Claim], not_judged: Sequence[str], sources: Sequence[Source]
) -> list[Judgement]:
    """`not_judged` is the plan's."""
    return [
        Judgement(claim, sources[0].platform, Verdict.SKIPPED, reason) if reason else judge(claim, sources)
        for claim, reason in zip(claims, not_judged, strict=True)
    ]
