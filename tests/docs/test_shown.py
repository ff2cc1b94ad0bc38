"""Runs all that README.md and docs/ show. `WAYS` says how; what fits none of them fails."""

import json
import os
import re
import shlex
import sys
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import pytest
from cyclopts import MissingArgumentError
from ruamel.yaml import YAML

from bench.__main__ import main as bench
from memscope.activities.device import gpu_kernels
from memscope.analysis import source
from memscope.cli.main import app
from memscope.decisions import readings
from tests.boards import booted
from tests.campaign.user import needs_two_cpus, showing
from tests.devices import sysfs
from tests.devices.ptx import build_driver
from tests.devices.test_cuda_build import KERNELS
from tests.docs.desk import Desk, abridged, is_known, replaced
from tests.docs.shown import SHOWN, TOP, shown_in
from tests.regulator.rig import small_board
from tests.resctrl.trees import XEON, planned
from tests.workflow.slurm_cluster import slurm_cluster

pytestmark = needs_two_cpus
# Block RAM lies where a ZCU102 has it, and a cycle counts as one byte, so that a real board's budgets fit.
LIKE_A_ZCU102 = """
extends: qemu-arm64
pools: {bram: {base: 0xa0000000}, pl-dram: {base: 0x80000000}}
regulator: {reads: {event: cycles, bytes: 1}, writes: {event: cycles, bytes: 1}}
"""
TWO_CLUSTERS = """
extends: qemu-arm64
engine: user
connect: {qemu: {debian: arm64, suite: bookworm, kernel: cloud-arm64, cpu: cortex-a53, cpus: 8}}
clusters: {a53: {cpus: 0-3}, more: {cpus: 4-7, core: Cortex-A53}}
"""
EXAMPLES = {file.read_text("utf-8"): file.name for file in (TOP / "docs/examples").glob("*.*")}
LOAD = "memscope platform load board.yaml --ssh root@board"


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # On a busy machine every sample may be disturbed, and there would be nothing to judge.
        for module in (readings, source):
            patch.setattr(module, "left_out", lambda data, real=module.left_out: real(data) & False)
        desk = Desk(tmp_path_factory.mktemp("desk"), patch)
        desk.write("emulated.yaml", LIKE_A_ZCU102)
        yield desk


@pytest.fixture(scope="module")
def board(desk):
    """The emulated board that answers to every name."""
    with booted("emulated.yaml") as board:
        emulator = board.target.emulator()
        key = desk.write("id", emulator.client_key)
        key.chmod(0o600)
        known = desk.write("known_hosts", f"board ssh-ed25519 {emulator.route.host_key.get_base64()}\n")
        desk.reach_only(
            f"HostName {emulator.route.host}\nPort {emulator.route.port}\nHostKeyAlias board\n"
            f"IdentityFile {key}\nUserKnownHostsFile {known}"
        )
        keys = {"connect": {"ssh": "root@board"}, "kernel": {"build": str(emulator.image.headers)}}
        reached = json.dumps({"extends": "emulated.yaml", **keys})
        for name, text in {"board": reached, "lab1": reached, "lab2": "extends: host\n"}.items():
            desk.write(f"{name}.yaml", text)
        desk.open_at("boards.md")
        for tree in {name for each in SHOWN for name in re.findall(r"build: ~/([^\s}]+)", each.text)}:
            (desk.folder / tree).parent.mkdir(parents=True, exist_ok=True)
            (desk.folder / tree).symlink_to(emulator.image.headers)
        yield board
        desk.reach_only(None)


def commands(shown):
    return [replaced(command) for command in shown.commands]


def is_only_named(shown):
    """Running text may name a command without the file that it takes."""
    try:
        for words in map(shlex.split, commands(shown)):
            if words[0] == "memscope" and not {"--help", "--version"} & set(words):
                app.parse_args(words[1:], print_error=False, exit_on_error=False)
    except MissingArgumentError:
        if shown.language == "inline":
            return True
        raise
    return False


def typed(shown, desk, request):
    for command in commands(shown):
        desk.type(command)


def typed_with_priority(shown, desk, request):
    if "-f 80" in shown.text or "priority" in shown.text:
        try:
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(90))
        except PermissionError:
            pytest.skip("this user has no right to real-time priority")
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    (campaign if shown.language == "toml" else typed)(shown, desk, request)


def benchmarks(shown, desk, request):
    """They take half an hour, so their sections and options are only looked up."""
    typed(shown, desk, request)
    with mock.patch.object(sys, "argv", ["bench", "--help"]), pytest.raises(SystemExit):
        bench()
    known = re.findall(r"[\w-]+", re.sub(r"-\n +", "-", request.getfixturevalue("capsys").readouterr().out))
    flags = " ".join(re.findall(r'BENCH_FLAGS=("[^"]*"|\S+)', shown.text))
    assert set(re.findall(r"[a-z-]+", flags)) <= set(known)


def on_the_board(shown, desk, request):
    board = request.getfixturevalue("board")

    def is_loaded():
        return "memscope" in board.shell("cat /proc/modules")

    try:
        for paragraph in shown.text.split("\n\n"):
            part = replace(shown, text=paragraph)
            if "cd /sys/kernel/debug" not in paragraph and shown.language != "transcript":
                typed(part, desk, request)
                continue
            if not is_loaded():
                desk.type(LOAD)
            if shown.language == "transcript":
                script = "\n".join(re.findall(r"(?m)^# (.*)", paragraph))
                said = board.shell(f"cd /sys/kernel/debug/membench; exec 2>&1\n{script}")
                assert said == re.sub(r"(?m)^# .*\n", "", paragraph)
            else:
                board.shell("\n".join(["set -e", *commands(part)]))
    finally:
        if is_loaded():
            desk.type(LOAD.replace("load", "unload"))


def on_a_cluster(shown, desk, request):
    with (
        slurm_cluster(request.getfixturevalue("tmp_path_factory").mktemp("slurm")) as cluster,
        mock.patch.object(desk, "prefix", cluster.command()),
    ):
        typed(shown, desk, request)


def run(desk, text, *options):
    desk.write("shown.toml", abridged(text))
    said = desk.type(shlex.join(["memscope", "campaign", "run", "shown.toml", *options]))
    assert "Report: " in said


def campaign(shown, desk, request):
    run(desk, shown.text)


def campaign_on_the_board(shown, desk, request):
    request.getfixturevalue("board")
    run(desk, shown.text, "--platform", "board.yaml")


def regulated_board(desk, *, guests=False):
    keys = json.loads(Path(small_board(desk.folder, "qemu-arm64", guests=guests)).read_text())
    return desk.write("regulated.yaml", json.dumps(keys | {"extends": "emulated.yaml"}))


def under_the_regulator(shown, desk, request):
    board = regulated_board(desk)
    if shown.language == "toml":
        run(desk, shown.text, "--platform", board.name)
    else:
        typed(shown, desk, request)


def campaign_on_two_clusters(shown, desk, request):
    run(desk, shown.text, "--platform", str(desk.write("clusters.yaml", TWO_CLUSTERS)))


def campaign_with_a_gpu(shown, desk, request):
    driver = build_driver(gpu_kernels(KERNELS), request.getfixturevalue("tmp_path"))
    with mock.patch.dict(os.environ, LD_LIBRARY_PATH=str(driver)), showing({"/dev/nvidia0": ""}):
        run(desk, shown.text)


def campaign_with_sensors(shown, desk, request):
    for path, text in sysfs.files().items():
        desk.write(path, text)
    apart = ["unshare", "--mount", *["--map-root-user"] * bool(os.geteuid())]
    if os.spawnvp(os.P_WAIT, apart[0], [*apart, "true"]):
        pytest.skip("this user cannot have a mount namespace")
    bound = [*apart, "sh", "-c", 'mount --bind class /sys/class && exec "$@"', "sh"]
    with mock.patch.object(desk, "prefix", bound):
        run(desk, shown.text)


def campaign_with_isolbench(shown, desk, request):
    printed = "CPU0: B/W = 1000.00 MB/s | CPU0: average = 61.04 ns"
    desk.write("bin/bandwidth", f"#!/bin/sh\necho '{printed}'\n").chmod(0o755)
    run(desk, shown.text)


def script_in_a_guest(shown, desk, request):
    script = json.dumps(" && ".join(commands(shown)))
    text = f'[experiment.e]\nobserved = {{ command = {script}, guest = "linux" }}\nregulator = {{}}'
    run(desk, text, "--platform", regulated_board(desk, guests=True).name)


def task(shown, desk, request):
    desk.write("shown.c", shown.text)
    run(desk, '[experiment.e]\nobserved = { task = "shown.c" }')


def makefile(shown, desk, request):
    desk.type("memscope harness harness")
    desk.write("control.cpp", (TOP / "templates/harness/tasks/empty.c").read_text("utf-8"))
    desk.write("filter.c", "int filter;\n")
    desk.write("own.mk", shown.text)
    desk.type("make -f own.mk")
    run(desk, '[experiment.e]\nobserved = { task = "./control" }')


def completed(shown, desk):
    """A few keys or figures, in a campaign that has the rest."""
    if re.search(r"(?m)^observed\b", shown.text):
        return f"[experiment.e]\n{shown.text}"
    name = "table3" if "L2D_" in shown.text else "table2" if "case=" in shown.text else "fig4"
    experiments = (TOP / f"campaigns/{name}.toml").read_text("utf-8").partition("[[figure]]")[0]
    desk.provide(re.findall(r"\w+\.nc", shown.text))
    return experiments + "[[figure]]\n" * ("[[figure]]" not in shown.text) + shown.text


def part_of_a_campaign(shown, desk, request):
    run(desk, completed(shown, desk))


def planned_only(shown, desk, request):
    """No emulator counts a cache's events."""
    desk.write("shown.toml", completed(shown, desk))
    assert "Points: " in desk.type("memscope campaign check shown.toml --platform zcu102")


def planned_with_resctrl(shown, desk, request):
    """No emulator has that many ways, or limits in percent."""
    plan = planned(request.getfixturevalue("tmp_path"), XEON, shown.text)
    assert any(point.isolations for point in plan.points)


def descriptor(shown, desk, request):
    desk.write("shown.yaml", shown.text)
    assert desk.type("memscope platform show shown.yaml").startswith("shown")


def ci_job(shown, desk, request):
    (job,) = YAML(typ="safe").load(shown.text).values()
    for command in (*job["script"], *job["after_script"]):
        desk.type(command)
    reports = [ElementTree.parse(file) for file in desk.folder.glob(job["artifacts"]["reports"]["junit"])]
    assert len(reports) == len(job["script"])
    assert all(report.find("*/testcase") is not None for report in reports)
    assert all(zipfile.is_zipfile(desk.folder / path) for path in job["artifacts"]["paths"])


def program(shown, desk, request):
    exec(shown.text, {})


def example(shown, desk, request):
    """The tests of docs/examples run it."""
    assert shown.text in EXAMPLES


def file_of(shown):
    named = re.match(r"# (\S+\.toml)\n", shown.text)
    return named[1] if named else EXAMPLES.get(shown.text)


def by_its_command(shown, desk, request):
    """The page says which file it is, and shows the command that runs it."""
    takes_it = rf"memscope (campaign run|place) .*\b{re.escape(file_of(shown))}"
    assert any(re.search(takes_it, each.text) for each in SHOWN if each.page == shown.page)


SLOW, BOARD = pytest.mark.kernels, pytest.mark.board
# For what measures only an emulated board.
PARALLEL = pytest.mark.parallel
COMMAND = "sh|inline"
ON_THE_BOARD = r"root@board|(lab|board)\.yaml(?<!my-board.yaml)|/sys/kernel/debug"
# The first that fits the language and the text. None is for what is neither a command nor a campaign.
WAYS = [
    ("inline", r"^make modules", None),
    (COMMAND, r"make bench", benchmarks),
    (COMMAND, r"^memscope-budget", script_in_a_guest, SLOW, PARALLEL),
    (COMMAND, r"regulated\.yaml", under_the_regulator, SLOW, PARALLEL),
    (COMMAND, r"lab\d\.yaml|^snakemake(?s:.*)root@board", on_the_board, SLOW),
    (COMMAND, ON_THE_BOARD, on_the_board, SLOW, PARALLEL),
    ("transcript", r"", on_the_board, SLOW, PARALLEL),
    (COMMAND, r"--executor slurm|srun", on_a_cluster, SLOW),
    (COMMAND, r"platform setup", typed, BOARD),
    (COMMAND, r"qemu-|planted|characterize|explain|worst-case|profile\.dtso|snakemake|pytest", typed, SLOW),
    (COMMAND, r"-f 80", typed_with_priority),
    (COMMAND, r"", typed),
    ("toml", r"L2D_", planned_only),
    ("toml", r"cache_ways", planned_with_resctrl),
    ("toml", r"\A(?!(?s:.*)^\[experiment)", part_of_a_campaign),
    ("toml", r"points on rk3588", campaign_on_two_clusters, SLOW),
    ("toml", r"points on zcu102", campaign_on_the_board, SLOW, PARALLEL),
    ("toml", r"regulator|timeline", under_the_regulator, SLOW, PARALLEL),
    ("toml", r"cuda:", campaign_with_a_gpu),
    ("toml", r"^sense", campaign_with_sensors),
    ("toml", r"isolbench", campaign_with_isolbench),
    ("toml", r"priority", typed_with_priority),
    ("toml", r"", campaign),
    ("yaml", r"^  script:", ci_job),
    ("yaml", r"", descriptor),
    ("python", r"^KIND = ", example),
    ("python", r"^table = ", None),  # tests/results/test_listing.py runs it on a list
    ("python", r"", program),
    ("jinja", r"", example),
    ("c", r"benchmark_execution", task),
    ("make", r"-lmemscope-harness", makefile),
    ("c|dts|json", r"", None),
]


def as_run(shown):
    is_command = shown.language in ("sh", "inline")
    return "\n".join(commands(shown)) if is_command else shown.text


def way_of(shown):
    if shown.language == "toml" and file_of(shown):
        return by_its_command, []
    for languages, pattern, way, *marks in WAYS:
        if shown.language in languages.split("|") and re.search(pattern, as_run(shown), re.MULTILINE):
            return way, marks
    raise AssertionError(f"{shown.page} shows a block of {shown.language}, and no test runs it")


def runs():
    """Each text once, and those that share the emulated board last. The next test reports the faulty."""
    found = {}
    for shown in SHOWN:
        with suppress(Exception):
            way, marks = way_of(shown)
            if way and not (shown.language == "inline" and is_only_named(shown)):
                name = f"{shown.page}: {re.sub(r'[^ -~]+', ' ', shown.text).strip()[:70]}"
                found.setdefault(as_run(shown), pytest.param(shown, way, marks=marks, id=name))
    return sorted(found.values(), key=lambda each: each.values[1] in (on_the_board, campaign_on_the_board))


def check(shown):
    way, _ = way_of(shown)
    if way and shown.language in ("sh", "inline"):
        is_only_named(shown)
        if way is not script_in_a_guest and "cd /sys/kernel/debug" not in shown.text:
            assert [command for command in commands(shown) if not is_known(command)] == []


@pytest.mark.parametrize("page", sorted({shown.page for shown in SHOWN}))
def test_all_that_a_page_shows_has_a_way_to_run_and_options_that_exist(page):
    for shown in SHOWN:
        if shown.page == page:
            check(shown)


@pytest.mark.parametrize(
    ("markdown", "cause"),
    [
        ("Then `memscope campaign\nrun fig4 --plattform host`.", "plattform"),
        ("| `memscope campaign …` | Does |\n|---|---|\n| `rum FILE` | runs |\n", "rum"),
        ("```sh\nmemscope compare before\n```\n", "requires an argument"),
        ("```\n$ reboot now\n```\n", "reboot"),
        ("- Type:\n\n  ```console\n  memscope campaign list\n  ```\n", "no test runs it"),
    ],
)
def test_what_cannot_be_run_is_noticed(markdown, cause):
    (shown,) = shown_in("new.md", markdown)
    with pytest.raises(Exception, match=cause):
        check(shown)


@pytest.mark.parametrize(("shown", "way"), runs())
def test_it_runs(shown, way, desk, request, capsys):
    desk.open_at(shown.page)
    way(shown, desk, request)
