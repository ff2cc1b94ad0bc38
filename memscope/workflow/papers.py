"""The study behind the Snakefile at the top of the checkout."""

import atexit
import logging
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from memscope.campaign.catalog import find_campaign, shipped_campaigns
from memscope.campaign.reading import Campaign, read_campaign
from memscope.campaign.suite import takes_sd_vbs
from memscope.errors import InputError, MemscopeError, UnsupportedError, suggest
from memscope.inputs.toml import read_toml
from memscope.report.index import VERDICTS
from memscope.workflow.gathering import GatheredVerdicts
from memscope.workflow.planning import Options
from memscope.workflow.progress import ProgressDisplay
from memscope.workflow.signals import INTERRUPTED, stopping_on_interrupt
from memscope.workflow.study import StepError, Study

RULES = str(Path(__file__).with_name("rules.smk"))
_KEYS = ("platform", "campaign", "ssh", "engine", "label", "results", "fresh", "reuse", "offline", "suite")
_OF_A_PAPER = re.compile(r"(.*/)?(fig|table)[0-9].*")


class PaperStudy(Study):
    def __init__(self, results: Path, options: Options) -> None:
        super().__init__(results, options, ProgressDisplay())
        self.lacking: dict[str, UnsupportedError] = {}
        self.verdicts = GatheredVerdicts(self, self.lacking)

    def add(self, campaign: Campaign) -> None:
        super().add(campaign)
        self.verdicts.add(campaign)

    def set_out(self, *, keep_going: bool = False) -> None:
        super().set_out(keep_going=keep_going)
        self.verdicts.set_out()

    def products(self) -> Iterator[str]:
        yield from super().products()
        if self.verdicts.campaigns:
            yield VERDICTS

    def write_verdicts(self) -> None:
        with self.step(VERDICTS), self._presenting:
            self.verdicts.write()

    def add_if_possible(self, name: str) -> None:
        takes_it = self.options.suite and takes_sd_vbs(read_toml(find_campaign(name)))
        suite = self.options.suite if takes_it else None
        self.add(read_campaign(name, offline=self.options.offline, suite=suite))
        while self.faults:
            key, fault = self.faults.popitem()
            if not isinstance(fault, UnsupportedError):
                raise fault
            self.lacking[key] = fault

    def list_lacking(self) -> None:
        for key, fault in self.lacking.items():
            campaign, _, platform = key.rpartition("/")
            self.display.say(f"Not on {platform}: {campaign}: {fault.cause}")

    def conclude(self) -> None:
        """Verdicts cannot set the exit status, since this is not called when all files are up to date."""
        if self.stop.is_set():
            self.display.say(re.sub(r"--(\w+)", r"\1=true", f"Interrupted. {self.interruption()}"))
            raise SystemExit(INTERRUPTED)
        self.list_lacking()
        if self.faults and self.verdicts.campaigns:
            # Snakemake has left the page out, and one campaign's failure must not cost the others' verdicts.
            with suppress(StepError):
                self.write_verdicts()
        problems = list(self.problems())
        for problem in problems:
            self.display.say(problem)
        if (index := self.results / "index.html").exists():
            self.display.say(f"Reports: {index}")
        for line in self.verdicts.summary:
            self.display.say(line)
        if problems and not self.faults:
            # Points have failed but no step has, so Snakemake would report success.
            raise SystemExit(1)


def _is_of_a_paper(name: str, path: Path) -> bool:
    """It makes a figure or a table, or it quotes a finding."""
    return bool(_OF_A_PAPER.fullmatch(name) or re.search(r"(?m)^source = ", path.read_text("utf-8")))


def _listed(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split(","))))


def _as_text(config: Mapping[str, object], typed: Sequence[str]) -> dict[str, str]:
    """Each key as it was typed: Snakemake would make 1.1 of the label 1.10, and None of an empty one."""
    raw = {key: value.strip("'\"") for key, _, value in (word.partition("=") for word in typed)}
    text = dict.fromkeys(_KEYS, "")
    for key, value in config.items():
        if key not in _KEYS:
            raise InputError(f'--config has no key "{key}"', suggest(key, _KEYS))
        if isinstance(value, list) and key in ("platform", "campaign"):
            text[key] = ",".join(map(str, value))
        else:
            text[key] = raw.get(key, "" if value is None else str(value))
    if re.search("[{}]", text["results"]):
        raise InputError("Snakemake would read the braces in `results` as a wildcard", "Name another folder.")
    return text


def _options(text: Mapping[str, str]) -> Options:
    switches = {key: text[key].lower() for key in ("fresh", "reuse", "offline")}
    for key, word in switches.items():
        if word not in ("", "0", "1", "false", "true"):
            raise InputError(f'--config {key} cannot be "{text[key]}"', "Write true or false.")
    return Options(
        platforms=_listed(text["platform"]) or ("host",),
        ssh=text["ssh"] or None,
        engine=text["engine"] or None,
        label=text["label"] or None,
        fresh=switches["fresh"] in ("1", "true"),
        reuse=switches["reuse"] in ("1", "true"),
        offline=switches["offline"] in ("1", "true"),
        suite=text["suite"] or None,
    )


def _is_no_traceback_of_ours(record: logging.LogRecord) -> bool:
    return not record.getMessage().startswith(f"RuleException:\n{StepError.__name__} ")


def paper_study(config: Mapping[str, object], typed: Sequence[str], *, main: bool) -> tuple[PaperStudy, str]:
    """The study, and the prefix of its files. It holds its boards and its folders until the process ends.

    `typed` has the words that followed --config.
    """
    from snakemake.logging import logger

    logger.addFilter(_is_no_traceback_of_ours)
    held = ExitStack()
    atexit.register(held.close)
    try:
        if not main:
            raise InputError(
                "memscope's steps run as threads of one process",
                "Keep the settings of profiles/default. Slurm is for `memscope campaign run`.",
            )
        text = _as_text(config, typed)
        results = Path(text["results"] or "results")
        study = held.enter_context(PaperStudy(results, _options(text)))
        held.enter_context(stopping_on_interrupt(study.stop))
        papers = [str(path) for name, path in shipped_campaigns().items() if _is_of_a_paper(name, path)]
        for name in _listed(text["campaign"]) or papers:
            study.add_if_possible(name)
        study.set_out()
    except MemscopeError as error:
        print(error, file=sys.stderr)
        raise SystemExit(error.exit_status) from None
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        raise SystemExit(INTERRUPTED) from None
    study.tell_status()
    study.list_lacking()
    return study, f"{results}/"
