"""A campaign resolved for one machine, figures, claims and all. It touches no file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from memscope.campaign.reading import Campaign
from memscope.errors import BadValueError, InputError, suggest
from memscope.inputs.units import fold
from memscope.inputs.validation import fold_keys
from memscope.machine.model import Conditions, Machine, Port
from memscope.machine.origins import is_shipped
from memscope.machine.platform import Platform, load_platform, shipped_platforms
from memscope.machine.reserving import missing_pool_remedy
from memscope.machine.slurm import Slurm, parse_slurm_name
from memscope.planner.lookup import Lookup
from memscope.planner.plan import Plan
from memscope.planner.planner import make_plan
from memscope.report.claim_plan import check_claims
from memscope.report.plan import FigurePlan, plan_figures
from memscope.results.metric import check_metric
from memscope.results.outline import check_extracts, outline_of
from memscope.results.schema import Outline
from memscope.runner.time_limit import TimeLimit

_EXECUTORS = ("local", "slurm")


@dataclass(frozen=True)
class Options:
    """What the command line adds to a campaign."""

    platforms: tuple[str, ...] = ()
    ssh: str | None = None
    engine: str | None = None
    only: tuple[str, ...] = ()
    label: str | None = None
    """None is no label for a measurement, and whichever was last measured for `offline`."""
    fresh: bool = False
    offline: bool = False
    executor: str = "local"
    nodes: tuple[str, ...] = ()
    reuse: bool = False
    time_limit: TimeLimit | None = None
    suite: str | None = None
    """The folder for the campaign's `[suite]`."""

    def __post_init__(self) -> None:
        if self.executor not in _EXECUTORS:
            raise InputError(f'unknown executor "{self.executor}"', suggest(self.executor, _EXECUTORS))
        if self.nodes and not (self.executor == "slurm" or self.offline):
            raise InputError("--node names a node of a Slurm cluster", "Add --executor slurm.")
        ways = [f"--{name}" for name in ("fresh", "reuse", "offline") if getattr(self, name)]
        if len(ways) > 1:
            raise InputError(
                f"{' and '.join(ways)} contradict each other",
                "Leave one out: --fresh measures all, --reuse what has no record, and --offline nothing.",
            )


def platforms_for(campaign: Campaign, options: Options) -> list[Platform]:
    names = tuple(dict.fromkeys(options.platforms or campaign.platforms))
    if options.ssh and len(names) > 1:
        raise InputError(
            f"--ssh gives one address, and there are {len(names)} platforms",
            "Choose one with --platform, or put each address in its descriptor.",
        )
    if options.nodes and len(names) > 1:
        raise InputError(
            f"--node takes its settings from one platform, and there are {len(names)}",
            "Choose one with --platform, or put each node in its descriptor.",
        )
    loaded: list[Platform] = []
    for index, name in enumerate(names):
        beside = None if options.platforms else campaign.document.path.parent
        try:
            platform = load_platform(name, ssh=options.ssh, engine=options.engine, beside=beside)
        except InputError as fault:
            if not (fault.where or options.platforms or options.ssh or options.engine):
                fault.where = campaign.document.locate(("platforms", index))
            raise
        check_executor(platform, options)
        loaded += [_on_node(platform, node) for node in options.nodes] or [platform]
    platforms: dict[str, Platform] = {}
    for platform in loaded:
        if platforms.setdefault(platform.name.lower(), platform).descriptor != platform.descriptor:
            raise InputError(f'two platforms are both called "{platform.name}"', "Rename one's file.")
        if platform.name.lower() in ("figures", "report.html"):
            raise InputError(
                f'the results folder has its own use for "{platform.name}"', "Rename the descriptor."
            )
    _check_claimed_platforms(campaign, [each.name for each in loaded])
    return list(platforms.values())


def _check_claimed_platforms(campaign: Campaign, of_this_run: list[str]) -> None:
    """A claim about a misspelt platform would be passed over on every one."""
    listed = (re.sub(r"(?i)\.ya?ml$", "", Path(name).name) for name in campaign.platforms)
    known = list(dict.fromkeys([*of_this_run, *listed, *shipped_platforms()]))
    for index, claim in enumerate(campaign.claims):
        for name in claim.platforms:
            if fold(name) not in map(fold, known):
                raise InputError(
                    f'there is no platform "{name}"',
                    f"{suggest(name, known)} Or add it to the campaign's `platforms`.",
                    campaign.document.locate(("claim", index, "where", "platform")),
                )


def check_executor(platform: Platform, options: Options) -> None:
    if options.offline:
        return
    if options.executor == "slurm" and not platform.is_local:
        raise InputError(
            f'with --executor slurm memscope runs on the node itself, and "{platform.name}" is not local',
            "Give a node's descriptor `connect: local`; measure a board without --executor.",
            platform.locate("connect"),
        )
    if options.executor != "slurm" and platform.descriptor.slurm and platform.is_local:
        raise InputError(
            f'"{platform.name}" stands for a Slurm node, and this machine would be taken for it',
            "Use `campaign run --executor slurm`, or --platform host for this machine.",
            platform.locate("slurm"),
        )


def _on_node(platform: Platform, node: str) -> Platform:
    try:
        name = parse_slurm_name(node)
    except BadValueError as fault:
        raise InputError(f"--node: {fault.cause}", "Repeat --node for each one.") from None
    slurm = (platform.descriptor.slurm or Slurm()).model_copy(update={"node": name})
    return replace(platform, name=name, descriptor=platform.descriptor.model_copy(update={"slurm": slurm}))


@dataclass(frozen=True)
class Planned:
    plan: Plan
    outlines: Mapping[str, Outline]
    """By the name of each experiment. Working one out takes a look at every point."""
    figures: tuple[FigurePlan, ...]
    not_judged: tuple[str, ...]
    """For each claim, why it is not judged on this machine; empty if it is."""

    @classmethod
    def make(
        cls,
        campaign: Campaign,
        only: tuple[str, ...],
        platform: Platform,
        machine: Machine,
        conditions: Conditions | None,
        port: Port,
        lookup: Lookup | None = None,
    ) -> Self:
        advice = partial(_advice, platform, conditions)
        plan = make_plan(campaign.select(only), machine, conditions, port, advice, lookup)
        for experiment in plan.experiments:
            with campaign.document.blame("experiment", experiment.name):
                check_extracts(experiment)
                check_metric(plan, experiment)
        outlines = {experiment.name: outline_of(plan, experiment) for experiment in plan.experiments}
        left_out = [each.name for each in campaign.experiments if each.name not in outlines]
        not_judged = check_claims(campaign, plan, outlines, platform.name, _hardware_names(platform, machine))
        figures = plan_figures(campaign.figures, outlines, campaign.document, left_out)
        return cls(plan, outlines, figures, not_judged)


def _hardware_names(platform: Platform, machine: Machine) -> list[str]:
    """What the machine calls its board and its CPUs, and what the user calls it. An emulator is no board.

    A shipped descriptor names a board, which one that extends it still is. A user's own may name a setting,
    so there only the last description counts.
    """
    if machine.emulated:
        return []
    shipped = (each for each in platform.documents if is_shipped(each.path))
    boards = (str(fold_keys(each.data).get("description", "")) for each in shipped)
    probed = (machine.model, *{cpu.model for cpu in machine.cpus})
    return [*probed, platform.name, platform.descriptor.description, *boards]


def _advice(platform: Platform, conditions: Conditions | None, pool: str) -> str | None:
    withheld = conditions.withheld_pools.get(pool) if conditions else None
    if withheld:
        return f"It cannot be used: {withheld}. `memscope platform doctor` says more."
    return missing_pool_remedy(platform, pool)
