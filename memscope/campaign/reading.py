"""Reads and validates a campaign file. Nothing here knows a machine."""

import re
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, field_validator

from memscope.activities.kind import kind_of
from memscope.campaign.accesses import Access, shipped_accesses
from memscope.campaign.activity import Activity
from memscope.campaign.catalog import campaign_name, find_campaign
from memscope.campaign.claim import Claim, with_experiments
from memscope.campaign.experiment import Experiment, check_names, read_experiment
from memscope.campaign.figure import Figure
from memscope.campaign.files import only_redrawing
from memscope.campaign.suite import Suite, reading_with, with_folder
from memscope.errors import BadValueError, InputError, suggest
from memscope.inputs.document import Document
from memscope.inputs.toml import read_toml
from memscope.inputs.validation import Table, validate
from memscope.inputs.values import listed


class CampaignFile(Table):
    """The top level of the file. Each experiment is validated later, once for each of its cases."""

    title: str = Field("", description="Heads the report.")
    platforms: Annotated[tuple[str, ...], BeforeValidator(listed)] = Field(
        ("host",), min_length=1, fail_fast=True, description="Shipped names, or descriptor files."
    )
    experiment: dict[str, dict[str, object]] = Field({}, description="The experiments, by name.")
    suite: Suite | None = Field(None, description="The user's copy of a set of tasks, such as RT-Bench's.")
    figure: Annotated[tuple[Figure, ...], BeforeValidator(listed)] = Field(
        (), fail_fast=True, description="The figures; without any, each experiment gets one."
    )
    claim: Annotated[tuple[Claim, ...], BeforeValidator(listed)] = Field(
        (), fail_fast=True, description="What the results must show; they decide the exit status."
    )

    @field_validator("title")
    @classmethod
    def _storable(cls, title: str) -> str:
        if "\0" in title:
            raise BadValueError("a dataset cannot hold a NUL character", "Remove it.")
        return title

    @field_validator("experiment", mode="before")
    @classmethod
    def _named(cls, table: object) -> object:
        observed = table.get("observed") if isinstance(table, dict) else None
        if isinstance(table, list) or (isinstance(observed, dict) and "access" in observed):
            raise BadValueError("each experiment has a name", "Begin it with [experiment.NAME].")
        if isinstance(table, dict):
            check_names(table)
        return table


@dataclass(frozen=True)
class Campaign:
    name: str
    """Its folder under the results: the file's stem, behind its folder under `campaigns/`."""
    title: str
    platforms: tuple[str, ...]
    experiments: tuple[Experiment, ...]
    figures: tuple[Figure, ...]
    claims: tuple[Claim, ...]
    """Each with its `experiment` filled in."""
    document: Document

    def _activities(self) -> Iterator[Activity]:
        for experiment in self.experiments:
            for case in experiment.cases:
                yield from case.settings.roles.values()

    def values(self) -> Iterator[object]:
        """Those of every key of its activities that can be a dimension."""
        for activity in self._activities():
            yield from (item for sweep in activity.sweeps().values() for item in sweep.items)

    @property
    def own_loops(self) -> list[Path]:
        """The files of the accesses that are not shipped."""
        accesses = {each for each in self.values() if isinstance(each, Access)}
        return sorted(each.path for each in accesses - set(shipped_accesses()))

    @property
    def users_programs(self) -> list[Activity]:
        """Its commands and tasks."""
        return [activity for activity in self._activities() if kind_of(activity).reads_unknown_files]

    @property
    def pushed(self) -> dict[str, tuple[str, ...]]:
        """For each activity's `files`, as it was written, the names that it stands for on the target."""
        names: dict[str, dict[str, None]] = {}
        for file in (file for activity in self.users_programs for file in activity.pushed):
            names.setdefault(file.written, {})[file.name] = None
        return {written: tuple(each) for written, each in names.items()}

    def select(self, only: tuple[str, ...]) -> tuple[Experiment, ...]:
        """The experiments with these names, or all if none is named."""
        names = [experiment.name for experiment in self.experiments]
        for name in only:
            if name.lower() not in map(str.lower, names):
                raise InputError(f'{self.document.path} has no experiment "{name}"', suggest(name, names))
        wanted = {name.lower() for name in only}
        return tuple(each for each in self.experiments if not only or each.name.lower() in wanted)


def file_stem(name: str) -> str:
    """A name as part of a path: nothing that a shell, a browser or Snakemake would read specially."""
    return re.sub(r"[^\w .+-]|^[ .-]|[ .]$", "_", name)[:60]


def read_campaign(file: str | Path, *, offline: bool = False, suite: str | None = None) -> Campaign:
    """With `offline`, the files that it pushes and its tasks' sources need not be there.

    `suite` is the folder for its `[suite]`.
    """
    path = find_campaign(file)
    with only_redrawing({}) if offline else nullcontext():
        document = with_folder(read_toml(path), suite) if suite else read_toml(path)
        return campaign_of(document, "/".join(map(file_stem, campaign_name(path).split("/"))))


def campaign_of(document: Document, name: str) -> Campaign:
    top = validate(CampaignFile, document.data, document, context=document.path.parent)
    if not top.experiment:
        raise InputError(
            "the campaign has no experiment",
            "Add an [experiment.NAME] table; `memscope campaign new` writes an example.",
            document.locate(("experiment",)),
        )
    stems: dict[str, str] = {}
    for each in top.experiment:
        if (other := stems.setdefault(file_stem(each).lower(), each)) != each:
            raise InputError(
                f'the experiments "{other}" and "{each}" would share the file {file_stem(each)}.nc',
                "Rename one.",
                document.locate(("experiment", each), key=True),
            )
    with reading_with(top.suite):
        experiments = tuple(read_experiment(each, table, document) for each, table in top.experiment.items())
    claims = []
    for index, claim in enumerate(top.claim):
        with document.blame("claim", index):
            claims.append(with_experiments(claim, list(top.experiment)))
    return Campaign(name, top.title or name, top.platforms, experiments, top.figure, tuple(claims), document)
