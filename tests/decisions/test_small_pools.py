"""`place` on a ZCU102's small pools. Its campaigns are planned for that board; their times are made up."""

from dataclasses import replace

import pytest

from memscope.decisions.place import sensitivity
from memscope.decisions.place.advice import advise, cautions, placement_rows
from memscope.decisions.place.heaps import Footprint, programs_in
from memscope.decisions.place.sensitivity import Probe
from memscope.decisions.place.situation import Situation
from memscope.decisions.place.taskset import read_taskset
from memscope.decisions.place.verification import trials
from memscope.decisions.profile import Profile
from memscope.errors import InputError, MemscopeError
from memscope.results.schema import FLAGS
from memscope.workflow.chain import CampaignChain
from tests.decisions.made_up import K, M, board, dataset_of, profile_of

SORT = '[task.a]\nrun = { task = "sort" }\n'
LOAD = '[task.load]\nsize = "8M"\ncritical = false\n'
EXHAUSTED = "heap in device:/dev/upool1 is exhausted"


@pytest.fixture
def place(tmp_path, monkeypatch):
    """Gives the advice, once the board has accepted each campaign on the way."""
    monkeypatch.setattr(sensitivity, "warnings_of", lambda _: [])

    def run(tasks, pools=("ocm", "bram", "dram"), heap=16 * K, static=None, times=None, flags=0):
        chain = board("zcu102", linear=False)
        facts = {pool.name: pool for pool in chain.machine.pools}
        text = profile_of(
            {name: facts[name].size for name in pools}, {name: facts[name].base for name in pools}
        )
        (tmp_path / "t.toml").write_text(tasks)
        setting = Situation(read_taskset(tmp_path / "t.toml"), Profile.model_validate_json(text))
        programs = [name for name in setting.to_measure if setting.taskset.file.task[name].is_program]
        setting = replace(setting, footprints=dict.fromkeys(programs, Footprint(heap, static)))
        measured = {}
        for name in setting.to_measure:
            probe = Probe(chain, setting, name)
            assert chain.refusal({"cases": probe.cases}) is None
            usual = {case: {"ocm": 50, "bram": 70}.get(case.split(",")[0], 100) for case in probe.cases}
            assert (times or {}).keys() <= usual.keys()
            measured[name] = probe.read(dataset_of(flags, response=usual | (times or {})))
        advice = advise(replace(setting, measured=measured), 10, heuristic=False)
        for trial in trials(advice).values():
            assert chain.refusal(trial.experiment) is None
        return advice

    return run


def pools_of(advice):
    return [row[1] for row in list(placement_rows(advice))[1:]]


@pytest.mark.parametrize(
    ("pools", "heap", "reference", "placed"),
    [
        (("ocm", "bram", "dram"), 16 * K, "dram", "ocm"),
        (("ocm", "bram", "dram"), 128 * K, "dram", "ocm"),
        (("ocm", "bram", "dram"), 132 * K, "dram", "bram"),
        (("ocm", "bram"), 200 * K, "bram", "bram"),
        (("ocm", "dram", "ram"), 300 * M, "ram", "ram"),
    ],
)
def test_a_small_pool_is_no_reference_and_gets_what_it_can_hold(place, pools, heap, reference, placed):
    advice = place(SORT, pools, heap)
    assert (advice.situation.reference, pools_of(advice)) == (reference, [placed])


def test_a_heap_that_is_larger_than_the_given_size_counts(place):
    assert pools_of(place(f'{SORT}size = "64K"\n{LOAD}', heap=500 * K)) == ["bram", "dram"]


@pytest.mark.parametrize(
    "task",
    [
        'run = { access = "copy" }\nsize = "128K"',
        'run = { access = "read" }\nsize = 100\nthreads = 3',
        'size = "128K"\nwaiting = "50%"',
    ],
)
def test_loops_keep_to_what_was_planned_for_them(place, task):
    assert pools_of(place(f"[task.a]\n{task}\n{LOAD}")) == ["ocm", "dram"]


def test_a_heap_that_outgrows_a_pool_is_kept_out_of_it(place):
    advice = place(SORT, times={"ocm, alone": EXHAUSTED})
    assert pools_of(advice) == ["bram"]
    assert f"a: it is kept out of ocm: {EXHAUSTED}" in cautions(advice)


def test_a_pool_that_is_refused_is_not_said_to_be_too_small(place, monkeypatch):
    refusal = CampaignChain.refusal

    def refuse_ocm(chain, experiment):
        is_in_ocm = experiment.get("observed", {}).get("heap") == "ocm"
        return InputError("it is withheld") if is_in_ocm else refusal(chain, experiment)

    assert "a: it is kept out of ocm: it needs 132 KiB." in cautions(place(SORT, heap=132 * K))
    monkeypatch.setattr(CampaignChain, "refusal", refuse_ocm)
    assert "a: it is kept out of ocm: it is withheld." in cautions(place(SORT))


def test_a_heap_that_fits_only_alone_shares_its_pool_with_nothing(place):
    tasks = f'{SORT}[task.b]\nsize = "64K"\nwaiting = "90%"\nload = 0\n'
    assert pools_of(place(tasks)) == ["ocm", "ocm"]
    assert sorted(pools_of(place(tasks, times={"ocm, under write on ocm": EXHAUSTED}))) == ["bram", "ocm"]


def test_a_measured_task_is_predicted_by_the_worse_kind_of_write(place):
    times = {"dram, under write on dram": 130, "dram, under write-nt on dram": 220}
    advice = place(f"{SORT}{LOAD}threads = 3", ("dram",), times=times)
    # The made-up rounds move both sides alike, and that cancels in a paired ratio.
    assert advice.slowdown(advice.chosen, 0).with_interval == "2.20× (2.20–2.20)"


def test_static_data_is_named_and_disturbs_those_in_ram(place):
    tasks = f'capacity.ram = "8M"\n{SORT}[task.b]\nsize = "8M"\nwaiting = "50%"\npools = "ram"\n'
    advice = place(tasks, ("ram", "ocm"), 4 * K, 4 * M)
    assert list(placement_rows(advice))[1:3] == [
        ("a", "ocm", "4 KiB", "heap"),
        ("a", "ram", "4 MiB", "static data, which cannot be moved"),
    ]
    assert advice.chosen.slowdowns[1] > 1.16
    assert place(tasks, ("ram", "ocm"), 4 * K, 100 * K).chosen.slowdowns[1] == pytest.approx(1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"times": {"ocm, alone": "it stayed disturbed"}}, "Stop other work"),
        ({"times": {"dram, under write on ocm": "it timed out"}}, "failed in dram: it timed out"),
        ({"flags": FLAGS["short"]}, "too short to time"),
        ({"pools": ("ocm",), "heap": M}, "Make a profile that has ram too"),
    ],
)
def test_what_was_not_measured_gives_no_placement(place, arguments, message):
    with pytest.raises(MemscopeError, match=message):
        place(SORT, **arguments)


def test_a_commands_programs_are_found_behind_variables_and_pipes():
    assert list(programs_in("env A=1 ./prog /bin/ls | sort -S 1M && exec gzip x")) == [
        "./prog",
        "sort",
        "gzip",
    ]
