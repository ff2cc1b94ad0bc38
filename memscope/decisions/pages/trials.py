"""The campaigns of `pages`: a survey, and runs that differ only in their placement."""

import io
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from math import ceil
from pathlib import Path, PurePosixPath

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from memscope.activities.placement import LIBRARY, SURVEY
from memscope.activities.placement_file import placement_text
from memscope.analysis.samples import Floats
from memscope.campaign.experiment import OBSERVED
from memscope.decisions.pages.survey import Survey
from memscope.decisions.pages.symbols import Binary
from memscope.decisions.pilot import Pilot, failed_program
from memscope.decisions.readings import (
    failure_of,
    rounds_by_case,
    times_by_case,
    warnings_of,
    was_disturbed,
)
from memscope.decisions.subject import Subject
from memscope.errors import RunError
from memscope.inputs.validation import fold_keys
from memscope.results.ownership import replacing_ours
from memscope.results.records import read_records, record_files
from memscope.runner.time_limit import TimeLimit
from memscope.targets.shell import with_variables
from memscope.workflow.chain import CampaignChain, Keys, campaign_text

# All in seconds: the least that a visit's samples take together, and a visit's other work.
_SAMPLING, _AROUND_A_VISIT = 0.05, 0.08
_LEAST_JOBS, _MOST_SAMPLES = 5, 200
_SURVEYS = 2
# A program that keeps fewer CPUs busy than this is given one, which makes its times steadier.
_ONE_CPU = 1.1
_SET_ASIDE = ("heap", "pages", "placement", "colours", "colors", "banks", "memory_limit")
_TASK = "task-0"


@dataclass(frozen=True)
class Rounds:
    times: Mapping[str, Floats]
    """By case, for each round: proportional to the time for the same work."""
    responses: Mapping[str, Floats]
    """The same, as the ns of a run or job."""
    failures: Mapping[str, str]
    warnings: list[str]
    campaign: Keys


class Trials:
    def __init__(self, chain: CampaignChain, subject: Subject, pilot: Pilot, end: float) -> None:
        """No measurement is to last beyond `end`, on the monotonic clock."""
        self._chain, self._subject, self._pilot, self._end = chain, subject, pilot, end
        observed = pilot.victim.keys[OBSERVED]
        assert isinstance(observed, Mapping)
        self.run = {key: value for key, value in fold_keys(observed).items() if key not in _SET_ASIDE}
        """The observed activity."""
        if subject.observed is not None and "threads" not in subject.observed and pilot.demand < _ONE_CPU:
            self.run.pop("threads", None)
        # The pilot has filled the page cache, and each run of a command starts with cold caches anyway.
        self._warm_up = {"warmup": 0} if pilot.is_whole_run and "warmup" not in self.run else {}
        least = _LEAST_JOBS if pilot.kind.has_jobs else 1
        self._samples = min(max(ceil(_SAMPLING / pilot.seconds), least), _MOST_SAMPLES)
        self._visit = _AROUND_A_VISIT + pilot.seconds * (self._samples + (not self._warm_up))
        self._overhead, self._count = pilot.overhead, 0
        self._build = Path()

    def seconds_for(self, visits: int) -> float:
        """Of one more campaign."""
        return self._overhead + visits * self._visit

    def visits_before(self, end: float) -> int:
        """That one more campaign could make."""
        return int((end - time.monotonic() - self._overhead) / self._visit)

    def _campaign(self, name: str, placements: Mapping[str, str], rounds: int) -> Keys:
        experiment = {
            **self._pilot.victim.keys,
            OBSERVED: self.run | self._warm_up,
            "samples": rounds * self._samples,
            "rounds": rounds,
            "seed": self._count,
            "cases": {case: {OBSERVED: {"placement": each}} for case, each in placements.items()},
        }
        return {"experiment": {name: experiment}}

    def survey(self) -> list[Survey]:
        text = campaign_text(self._campaign(SURVEY, {SURVEY: SURVEY}, _SURVEYS))
        measured = self._chain.measure(SURVEY, text, quiet=True, even_if_all_fail=True)
        failure = str(measured.datasets[SURVEY]["failure"].values.ravel()[0])
        if not was_disturbed(failure):
            raise RunError(
                f"{self._subject.title} works by itself, and fails when its objects are listed: "
                + failed_program(failure)[1],
                "It must be linked dynamically, and take its memory from the C library.",
            )
        self._build = measured.folder / "build"
        records = (record for *_, record in read_records(record_files(measured.folder / "runs")[-1]))
        programs = [record["programs"][0] for record in records if record["type"] == "visit"]
        return [Survey(run["survey"]) for program in programs for run in program.get("runs", [program])]

    @property
    def library(self) -> Path | None:
        """As it was built for the survey. A task has none."""
        return self._build / LIBRARY if self._pilot.is_whole_run else None

    def _open(self, path: str) -> ELFFile:
        """What was pushed for the survey is gone from the target by now."""
        name, target = PurePosixPath(path).name, self._chain.connected.target
        pushed = self._subject.experiment.cases[0].settings.observed.pushed
        own = [file.path for file in pushed if path.endswith(f"/files/{file.name}")]
        own += [self._build / name] if name == _TASK and self._pilot.kind.has_jobs else []
        if own or target.is_local:
            return ELFFile(io.BytesIO(Path(own[0] if own else path).read_bytes()))
        return ELFFile(io.BytesIO(target.run(with_variables('cat "$path"', path=path)).stdout))

    def binary(self, path: str) -> Binary:
        with suppress(OSError, ELFError):
            return Binary(path, self._open(path))
        return Binary(path, None)

    def write(self, path: Path, task: Mapping[str, object], head: Keys | None = None) -> str:
        """Writes a placement, and returns its path as a campaign has it."""
        with replacing_ours(path) as partial:
            partial.write_text(placement_text(head or {}, {self._subject.campaign.name: task}), "utf-8")
        return os.path.relpath(path.resolve(), self._subject.source.parent.resolve())

    def of_plans(self, plans: Mapping[str, Mapping[str, object]], rounds: int) -> Rounds:
        """Each case has a task's table."""
        name = f"trials-{self._count + 1}"
        paths = {
            case: self.write(self._chain.folder / "trials" / f"{self._count + 1}-{number}.json", plan)
            for number, (case, plan) in enumerate(plans.items())
        }
        return self.measure(name, paths, rounds)

    def measure(self, name: str, placements: Mapping[str, str], rounds: int) -> Rounds:
        self._count += 1
        began, campaign = time.monotonic(), self._campaign(name, placements, rounds)
        limit = TimeLimit(2 * self.seconds_for(rounds * len(placements)), self._end - self._visit)
        text = campaign_text(campaign)
        measured = self._chain.measure(name, text, quiet=True, even_if_all_fail=True, limit=limit)
        self._overhead = time.monotonic() - began - measured.measuring
        dataset = measured.datasets[name]
        causes = {case: failure_of(dataset, case) for case in placements}
        failures = {case: failed_program(each)[1] for case, each in causes.items() if not was_disturbed(each)}
        if not failures:
            self._visit = measured.measuring / (rounds * len(placements))
        responses = rounds_by_case(dataset, "response")
        return Rounds(times_by_case(dataset), responses, failures, warnings_of(dataset), campaign)
