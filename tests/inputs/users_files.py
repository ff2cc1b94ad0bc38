"""A sound file of each kind that users write or edit, and how memscope reads it without a machine."""

import json
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from memscope.activities.placement_file import read_task
from memscope.campaign.reading import read_campaign
from memscope.decisions.characterize.logged import profile_from_log
from memscope.decisions.pages.profile import Part
from memscope.decisions.place.situation import Situation
from memscope.decisions.place.taskset import read_taskset
from memscope.decisions.profile import read_profile
from memscope.machine.described import described
from memscope.machine.model import BankMap
from memscope.machine.platform import load_platform
from memscope.planner.planner import make_plan
from memscope.results.identity import PointNames
from memscope.results.metric import check_metric
from memscope.results.outline import check_extracts
from tests.decisions.pages.model import MIB, PROGRAM, heap_object, profile_of
from tests.resctrl.trees import XEON, machine_with
from tests.results.importers.made_up_logs import LSCPU, TITLE, announced, ramlat, tinymembench

TWO_DRAMS = Path(__file__).parents[2] / "docs/examples/two-drams.json"

PROGRAMS = """\
[experiment.e]
metric = "p99"
stat = "p99.9"
samples = 20

[experiment.e.observed]
command = "client --port 80 | tail -n 1"
prepare = "rm -f größe.db"
directory = "/srv/app"
warmup = 2
env = { MODE = "fast", THREADS = 4, TOKEN = true }
extract.p99 = { pattern = 'p99 ([0-9.]+) µs', scale = 1.5, unit = "µs", better = "lower" }

[experiment.e.background.server]
command = "server"
ready = "Listening"
env = ["A=1", "B"]

[experiment.e.background.proxy]
command = "proxy"
ready = { command = "test -e proxy.pid" }
timeout = "2.5 s"
"""
ISOLATION = """\
[experiment.pages]
observed = { access = "read", size = "64K", colours = "25%", banks = "0-1" }
stress = { access = "write", size = "64K", colours = "other", banks = 2 }
stressors = 1

[experiment.resctrl]
observed = { access = "read", size = "64K", cache_ways = 4, streams = 2 }
stress = { channel = "memory", access = "read", cache_ways = "4-7", throttle = "20%" }
background.noise = { channel = "clock", duty = 0.5 }
stressors = 1
"""
CLAIMS = """\
[experiment.e]
observed = { access = "read", size = "4K" }
stress = { access = "write", size = "4K" }

[[claim]]
says = "Writers slow a reader at most 2.5×"
holds = "0.9 < bandwidth[stressors=0] / bandwidth[stressors=3] ≤ 2.5"
experiment = "e"
where = { observed_size = "4K" }
stat = "p95"
source = "§4.2"

[[claim]]
holds = "elapsed[stressors=0] < 7500.5 µs"
"""
DESCRIPTOR = """\
extends: zcu102
description: Prüfstand 2
connect:
  shell: docker exec -i board sh
toolchain:
  sdk: /opt/sdk/environment-setup-cortexa53
clocks: hold
caches:
  L2: {size: 1M, ways: 16}
banks:
  map: [12, [13, 17], [14, 18]]
  pools: [ram, dram]
"""
_RANGES = [{"start": 0, "end": 4096, "memory": "huge"}, {"start": 8192, "end": 16384, "memory": "base"}]
_IDENTITY = {"id": "00000000000000a1", "program": PROGRAM, "span": 16384}
_TASK = {
    "programs": {PROGRAM: "größe"},
    "objects": [
        {"name": 'heap: "größe" < main', "kind": "heap", **_IDENTITY, "ranges": _RANGES},
        {"name": "static: table", "kind": "static", **_IDENTITY, "address": 64, "ranges": _RANGES[:1]},
    ],
    "seen": ["00000000000000b2"],
    "spare": {"memory": "base", "size": 2097152},
}
PLACEMENT = {"format": 1, "memories": {"huge": "", "base": "base"}, "tasks": {"a": _TASK}}
_HALVES = (Part(start=0, end=8 * MIB, importance=5e7), Part(start=8 * MIB, end=16 * MIB, importance=15e7))
_OBJECTS = [heap_object(0, 16, importance=2e8, interval=(18e7, 22e7), parts=_HALVES)]


@cache
def _machine():
    """A ZCU102 with a map of its banks, and a Xeon's resctrl."""
    with tempfile.TemporaryDirectory() as folder:
        resctrl = machine_with(Path(folder), XEON).resctrl
    banks = BankMap(masks=(1 << 20, 1 << 21), pools=("ram",))
    return described(load_platform("zcu102")).model_copy(update={"resctrl": resctrl, "banks": banks})


def _campaign(path):
    campaign = read_campaign(path)
    plan = make_plan(campaign.experiments, _machine(), None, "kernel")
    for experiment in plan.experiments:
        with campaign.document.blame("experiment", experiment.name):
            check_extracts(experiment)
            check_metric(plan, experiment)
    points = [PointNames(plan).of(point).settings for point in range(len(plan.points))]
    judged = [(each.metric, each.stat, each.cells[0].interpretation.extract) for each in plan.experiments]
    return points, judged, campaign.claims


def _descriptor(path):
    platform = load_platform(str(path))
    return platform.descriptor.connect, platform.descriptor.toolchain, described(platform)


def _pages(path):
    tasks = read_taskset(path)
    situation = Situation(tasks, read_profile(TWO_DRAMS))
    return [situation.costs_of(name).cost.round(6).tolist() for name in tasks.profiled]


class Kind(NamedTuple):
    name: str
    text: str
    read: Callable[[Path], object]


KINDS = {
    "programs": Kind("c.toml", PROGRAMS, _campaign),
    "isolation": Kind("c.toml", ISOLATION, _campaign),
    "claims": Kind("c.toml", CLAIMS, _campaign),
    "descriptor": Kind("board.yaml", DESCRIPTOR, _descriptor),
    "placement": Kind(
        "placement.json",
        json.dumps(PLACEMENT, indent=1, ensure_ascii=False),
        lambda path: read_task(path, None),
    ),
    "pages": Kind("pages.json", profile_of(_OBJECTS, fast="dram", slow="pl-dram", unit=4096).text(), _pages),
    "log": Kind(
        "log.txt",
        TITLE + announced(tinymembench()) + ramlat() + LSCPU,
        lambda path: profile_from_log(path).clusters,
    ),
}
