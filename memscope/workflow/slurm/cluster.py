"""Questions to Slurm. Submitting is left to Snakemake's plugin."""

import os
from importlib.util import find_spec
from typing import NamedTuple

from memscope.errors import InputError, RunError, UnsupportedError
from memscope.machine.slurm import Slurm
from memscope.targets.programs import call, last_lines, require

_PATIENCE = 120
_ENDED = {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY"}
_ENDED |= {"PREEMPTED", "TIMEOUT"}


class QueuedJob(NamedTuple):
    id: str
    state: str
    reason: str
    name: str
    comment: str

    @property
    def has_ended(self) -> bool:
        return self.state in _ENDED


def _ask(*argv: str) -> str:
    answer = call(argv, timeout=_PATIENCE)
    if answer.returncode:
        raise RunError(
            f"{argv[0]} failed:\n{last_lines(answer.stderr)}", "See whether `sinfo` works on this machine."
        )
    return answer.stdout


def require_slurm() -> None:
    if find_spec("snakemake_executor_plugin_slurm") is None:
        raise InputError(
            "--executor slurm needs Snakemake's Slurm plugin, which is not installed",
            "Install memscope's extra [slurm], which is: pip install snakemake-executor-plugin-slurm",
        )
    require("--executor slurm", dict.fromkeys(("sbatch", "scancel", "sinfo", "squeue"), "slurm-client"))


def placement(wanted: Slurm) -> list[str]:
    """The options of sbatch for which the plugin has no resource."""
    return ["--exclusive", *([f"--nodelist={wanted.node}"] if wanted.node else [])]


def check_request(wanted: Slurm) -> None:
    """Gives Slurm's own reason, and keeps a node that is down from holding up the others' report."""
    options = [f"--{key}={value}" for key, value in wanted if value and key != "node"]
    answer = call(
        ["sbatch", "--test-only", "--nodes=1", *options, *placement(wanted), "--wrap=true"], timeout=_PATIENCE
    )
    if answer.returncode:
        raise RunError(
            f"Slurm does not take the job:\n{last_lines(answer.stderr)}",
            "`sinfo --Node --long` lists the nodes with their partitions, states and features.",
        )


def jobs_named(prefix: str) -> list[QueuedJob]:
    """The user's jobs, with those that have ended a short while ago."""
    lines = _ask("squeue", "--me", "--all", "--states=all", "--noheader", "--format=%i|%T|%r|%j|%k")
    rows = (line.split("|", 4) for line in lines.splitlines())
    return [QueuedJob(*row) for row in rows if len(row) == 5 and row[3].startswith(prefix)]


def cancel(prefix: str) -> None:
    if running := [job.id for job in jobs_named(prefix) if not job.has_ended]:
        _ask("scancel", "--quiet", *running)


def check_allocation(job: str) -> None:
    """On the node: a site's settings can overrule --exclusive, or bind the job to a part of the node."""
    partition, given = _ask("squeue", "--noheader", f"--jobs={job}", "--format=%P %C").split()
    if _ask("sinfo", "--noheader", f"--partition={partition}", "--format=%h").startswith("FORCE"):
        raise UnsupportedError(
            f'partition "{partition}" has OverSubscribe=FORCE, so other jobs may share the node',
            "Name another one in the descriptor: `slurm: {partition: NAME}`.",
        )
    if (usable := len(os.sched_getaffinity(0))) < int(given):
        raise UnsupportedError(
            f"the job has {given} CPUs, and Slurm binds it to {usable} of them",
            "Ask the cluster's administrator about TaskPluginParam and the partition's CpuBind.",
        )
