"""The steps that `--cure` would try on machines that have more than pacing, and the commands for them."""

import subprocess
from math import nan

import pytest

from memscope.analysis.intervals import Ratio
from memscope.decisions.explain.cure import Cure, Trial
from memscope.decisions.explain.cure_words import cure_commands
from memscope.decisions.explain.neighbours import Neighbours
from memscope.decisions.explain.restrictions import restrictions_for
from tests.decisions.explain.model import VICTIM
from tests.decisions.made_up import board
from tests.resctrl.trees import EPYC, XEON, machine_with


def steps_on(chain, machine=None):
    """An emulated machine needs no check of `platform verify` first."""
    machine = (machine or chain.machine).model_copy(update={"emulated": True})
    chain.connected.probed = machine, chain.connected.probed[1]
    neighbours = Neighbours(chain, VICTIM, runs_here=False)
    worst = neighbours.of("memory")[0]
    usable, refused = restrictions_for(neighbours, worst, 2000, warms_up=True)

    def commands(step):
        plan = chain.plan({"experiment": {"e": {**VICTIM.keys, "cases": {"c": step.applied_to(worst).case}}}})
        cure = Cure("cured", 1.1, found=Trial(step, Ratio(1), 0, 0, nan))
        return "\n".join(cure_commands(cure, plan, "again", "board"))

    return usable, refused, commands


@pytest.mark.parametrize(("tree", "loosest"), [(XEON, "90%"), (EPYC, "5875 MB/s")])
def test_resctrls_steps_go_from_loose_to_tight_and_become_its_commands(tmp_path, tree, loosest):
    usable, _, commands = steps_on(board("zcu102"), machine_with(tmp_path, tree))
    ways = [step.of_neighbours["cache_ways"] for step in usable["cache_ways"]]
    assert ways == list(range(len(ways), 0, -1))
    assert usable["throttle"][0].of_neighbours == {"throttle": loosest}
    assert "echo 1-3 > /sys/fs/resctrl/stress/cpus_list" in commands(usable["cache_ways"][-1])


def test_colours_are_applied_through_the_modules_pools():
    usable, refused, commands = steps_on(board("zcu102"))
    text = commands(usable["colours"][1])
    assert "memscope platform load board --colours 25% --colours other" in text
    assert "taskset -a -p -c 1-3 NEIGHBOUR_PID" in text
    assert "banks" in refused


def test_the_commands_of_colours_build_the_library_that_they_preload(tmp_path):
    usable, _, commands = steps_on(board("zcu102"))
    build, _, start, _ = (line for line in commands(usable["colours"][1]).splitlines() if "heap.so" in line)
    # This machine has no such pool, so the heap lies in ordinary memory.
    preloading = start.split(" ", 1)[1].replace("PROGRAM", "env -C / cat /proc/self/maps")
    maps = subprocess.check_output(f"{build} && {preloading}", shell=True, cwd=tmp_path, text=True)
    assert str(tmp_path / "heap.so") in maps


def test_neighbours_move_to_the_other_cluster_where_that_has_its_own_cache():
    usable, _, commands = steps_on(board("juno"))
    victims_cluster = board("juno").machine.caches_of(0)[-1].cpus
    (line,) = (line for line in commands(usable["other CPUs"][0]).splitlines() if "NEIGHBOUR" in line)
    assert not {int(digit) for digit in line if digit.isdigit()} & set(victims_cluster)
