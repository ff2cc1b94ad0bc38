"""Gathers the verdicts of a study's campaigns, including those that a platform lacks something for."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from memscope.campaign.reading import Campaign
from memscope.errors import MemscopeError, UnsupportedError
from memscope.report.index import VERDICTS, write_index
from memscope.results.identity import digest
from memscope.results.ownership import check_replaceable
from memscope.results.sharing import bare_cause
from memscope.workflow.folder import bring_back_from_the_future, write_if_changed
from memscope.workflow.job import Job
from memscope.workflow.study import Study, presentation_digest

if TYPE_CHECKING:
    from memscope.report.verdicts import Judged

_CONTENTS = ".verdicts"
"""Changes with all that the page depends on, other than the reports."""


def _has_its_datasets(job: Job) -> bool:
    """As Snakemake would see it: each is there, and no older than what it is made from."""
    sources = [job.folder / "build" / name for name in ("measured", "shown")]
    datasets = [job.dataset_path(stem) for stem in job.experiments]
    if not all(map(Path.is_file, (*sources, *datasets))):
        return False
    return min(each.stat().st_mtime for each in datasets) >= max(each.stat().st_mtime for each in sources)


def _model(job: Job) -> str:
    machine = job.plan.machine
    return f"{machine.model} (emulated)" if machine.emulated else machine.model


class GatheredVerdicts:
    def __init__(self, study: Study, lacking: Mapping[str, UnsupportedError]) -> None:
        self._study, self._lacking, self._page = study, lacking, study.results / VERDICTS
        self.campaigns: dict[str, Campaign] = {}
        """Those that have claims."""
        self.summary: list[str] = []
        """For the terminal, once the page is written."""

    def add(self, campaign: Campaign) -> None:
        if campaign.claims:
            self.campaigns[campaign.name] = campaign

    def inputs(self) -> list[str]:
        return [
            _CONTENTS,
            *(f"{name}/report.html" for name in self._study.campaigns if name in self.campaigns),
        ]

    def set_out(self) -> None:
        if not self.campaigns:
            return
        check_replaceable(self._page)
        contents = self._study.results / _CONTENTS
        if bring_back_from_the_future([self._page, contents], time.time()):
            contents.unlink(missing_ok=True)
        texts = [campaign.document.text for campaign in self.campaigns.values()]
        causes = {key: fault.cause for key, fault in self._lacking.items()}
        write_if_changed(contents, digest(texts, list(self._study.jobs), causes, presentation_digest()))

    def write(self) -> None:
        from memscope.report.verdicts import count_lines, write_verdicts

        judged = [each for campaign in self.campaigns.values() for each in self._judged(campaign)]
        models = {job.connected.platform.name: _model(job) for job in self._study.jobs.values()}
        described = {name: models.get(name, "") for name in (each.judgement.platform for each in judged)}
        write_verdicts(self._page, judged, described)
        write_index(self._study.results)
        self.summary = [*count_lines(judged), f"Verdicts: {self._page}"]

    def _judged(self, campaign: Campaign) -> Iterator["Judged"]:
        from memscope.analysis.claims import Judgement, Verdict
        from memscope.report.verdicts import Judged

        reasons = {}
        for job in self._study.jobs_of(campaign.name):
            if _has_its_datasets(job):
                yield from (Judged(campaign, each, has_run=True) for each in self._study.judgements_of(job))
            elif isinstance(fault := self._study.faults.get(job.key), MemscopeError):
                reasons[job.connected.platform.name] = f"its run failed: {bare_cause(fault.cause)}"
            else:
                reasons[job.connected.platform.name] = "its run did not finish"
        for key, lack in self._lacking.items():
            name, _, platform = key.rpartition("/")
            if name == campaign.name:
                reasons[platform] = f"the campaign was left out: {bare_cause(lack.cause)}"
        for platform, reason in reasons.items():
            for claim in campaign.claims:
                yield Judged(campaign, Judgement(claim, platform, Verdict.SKIPPED, reason), has_run=False)
