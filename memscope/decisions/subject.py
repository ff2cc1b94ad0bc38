"""What a command such as `explain` is asked about: a command line, or a campaign's observed activity."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from memscope.campaign.experiment import Experiment
from memscope.campaign.reading import Campaign, campaign_of
from memscope.decisions.written import campaign_beside, check_owner, note_owner
from memscope.errors import InputError
from memscope.inputs.toml import parse_toml
from memscope.machine.platform import Platform
from memscope.workflow.chain import WRITTEN, CampaignChain, Keys, campaign_text
from memscope.workflow.planning import Options
from memscope.workflow.progress import ProgressDisplay

_EXPERIMENT = "command"


@dataclass(frozen=True)
class Subject:
    campaign: Campaign
    experiment: Experiment
    platform: Platform
    options: Options
    observed: Keys | None = None
    """The keys of a command that was given on the command line. None for a campaign's activity."""

    @staticmethod
    def of_command(name: str, observed: Keys, platform: Platform, options: Options) -> "Subject":
        text = campaign_text({"experiment": {_EXPERIMENT: {"observed": observed}}})
        with without_written_lines():
            campaign = campaign_of(parse_toml(Path(f"{name}{WRITTEN}"), text), name)
        return Subject(campaign, campaign.experiments[0], platform, options, observed)

    def with_keys(self, **keys: object) -> "Subject":
        assert self.observed is not None, "a campaign's activity stays as it was written"
        return self.of_command(self.campaign.name, {**self.observed, **keys}, self.platform, self.options)

    @property
    def source(self) -> Path:
        """The campaign's file. For a command, a name in the current folder that stands for it."""
        return self.campaign.document.path if self.observed is None else Path(f"{self.campaign.name}.toml")

    @property
    def title(self) -> str:
        if self.observed is None:
            return f'The experiment "{self.experiment.name}" of {self.source.name}'
        line = str(self.observed["command"]).removesuffix(" >/dev/null")
        return "`" + re.sub(r"(?s)\A\{ (.*)\n\}", r"\1", line) + "`"

    def platforms_from(self, folder: Path) -> Keys:
        """The key by which a campaign in this folder runs on the same platform."""
        (name,) = self.options.platforms or self.campaign.platforms[:1]
        path = Path(name) if self.options.platforms else self.source.parent / name
        name = os.path.relpath(path, folder) if path.is_file() else name
        return {} if name == "host" else {"platforms": [name]}

    def campaign_to_leave(self, suffix: str) -> Path:
        """Raises now if it could not be written later."""
        if self.observed is not None and not os.access(".", os.W_OK):
            raise InputError(
                "this folder cannot be written, and is to get a campaign that repeats the measurement",
                "Go to a folder of your own, and name the program by its path.",
            )
        return campaign_beside(self.source, suffix)

    @contextmanager
    def chain(self, results: Path, out: Path) -> Iterator[CampaignChain]:
        """`results` is the command's own folder, and `out` the campaign that it will leave."""
        folder = results / self.campaign.name / self.platform.name
        check_owner(folder, self.source, out)
        options = replace(self.options, fresh=True)
        with (
            without_written_lines(),
            CampaignChain(self.platform, options, folder, ProgressDisplay(), self.source.parent) as chain,
        ):
            yield chain
            note_owner(folder, self.source)


@contextmanager
def without_written_lines() -> Iterator[None]:
    """An error is not to point at a line of a campaign that the user has never seen."""
    try:
        yield
    except InputError as fault:
        if fault.where and fault.where.file.endswith(WRITTEN):
            fault.where, fault.cause = None, fault.cause.removeprefix("observed.").removeprefix("command: ")
        raise
