"""A campaign's own build and agent on this machine, asked for one visit at a time."""

import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from memscope.campaign.reading import read_campaign
from memscope.machine.platform import load_platform
from memscope.planner.plan import Workload
from memscope.planner.visits import Visit
from memscope.runner.agent import Agent, Installation
from memscope.runner.protocol import request
from memscope.runner.tuning import Tuning
from memscope.workflow.connected import ConnectedPlatform
from memscope.workflow.job import Job
from memscope.workflow.planning import Options


def campaign_text(observed: Mapping[str, str], settings: str) -> str:
    """An experiment of one point for each name."""
    return "".join(
        f'[experiment."{name}"]\nobserved = {{ {keys} }}\n{settings}\n' for name, keys in observed.items()
    )


class Rig:
    def __init__(self, job: Job, installation: Installation) -> None:
        self._job, self._plan, self._installation = job, job.plan, installation
        self._points = {experiment.name: experiment.points[0] for experiment in job.plan.experiments}
        self.cpu = job.plan.groups[0].cpus[0]
        self.features = job.plan.machine.features
        self._tuning = Tuning(job.plan)

    def tuned(self, name: str) -> tuple["Rig", float]:
        """One whose visits of the point have a newly chosen loop, and the seconds that the choice took."""
        rig = Rig(self._job, self._installation)
        with Agent(self._installation, threading.Event()) as agent:
            start = time.monotonic()
            rig._tuning.choose(self._plan.points[self._points[name]], agent)
            return rig, time.monotonic() - start

    def visit(self, name: str) -> dict[str, Any]:
        """Each visit starts its own agent, so that no memory or thread of it remains while a peer runs."""
        plan = self._tuning.plan_for(self._plan.points[self._points[name]])
        with Agent(self._installation, threading.Event()) as agent:
            return agent.visit(request(plan, Visit(self._points[name], 0, 0), fresh=True))

    def workload(self, name: str) -> Workload:
        point = self._plan.points[self._points[name]]
        return self._tuning.plan_for(point).groups_of(point)[0].workload

    def _window(self, name: str) -> tuple[int, int]:
        (window,) = self.visit(name)["parts"][0]["windows"]
        return window["steps"], window["elapsed"]

    def gigabytes_a_second(self, name: str) -> float:
        """Like the peers' figures, this is a mean that keeps whatever disturbed it."""
        steps, elapsed = self._window(name)
        return steps * self._plan.tables.loops[self.workload(name).loop].bytes_per_step / elapsed

    def nanoseconds_a_load(self, name: str) -> float:
        steps, elapsed = self._window(name)
        return elapsed / steps


def peer_program(name: str, folder: Path, cpu: int) -> Callable[..., float]:
    """Builds one of the C programs here. Calling it runs it on the CPU, for the number that it prints."""
    options = ["-O2", "-march=native", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["cc", *options, "-o", folder / name, Path(__file__).with_name(f"{name}.c")], check=True)
    command = ["taskset", "-c", str(cpu), str(folder / name)]
    return lambda *arguments: float(subprocess.check_output([*command, *map(str, arguments)]))


@contextmanager
def rigged(folder: Path, text: str) -> Iterator[Rig]:
    file = folder / "rig.toml"
    file.write_text(text)
    with closing(ConnectedPlatform(load_platform("host"), "", print)) as connected:
        job = Job(read_campaign(file), connected, Options(), folder)
        job.generate()
        job.build()
        build = job.folder / "build"
        yield Rig(job, connected.installation(build, "make bench", job.plan))
