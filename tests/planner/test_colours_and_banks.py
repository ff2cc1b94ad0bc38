"""What `colours` and `banks` come to on boards known from their descriptors, and what is refused."""

import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memscope.campaign.catalog import shipped_campaigns
from memscope.campaign.reading import read_campaign
from memscope.errors import InputError
from memscope.machine.described import described
from memscope.machine.model import BankMap, Conditions, Kernel, Pool, Region
from memscope.machine.page_classes import census, colour_count
from memscope.machine.platform import load_platform
from memscope.machine.probe import interpret
from memscope.machine.reading import read_files
from memscope.planner.capacity import fits
from memscope.planner.planner import make_plan
from memscope.planner.visits import Visit
from memscope.results.identity import PointNames, state_digest
from memscope.runner.debugfs_plan import plan_general
from memscope.runner.protocol import request
from tests.campaign.user import G, K, M, written
from tests.machine.saved import platform_of
from tests.shared_data import shared_data

KERNEL = Kernel(release="6.1", version="", command_line="", modules=True)


def machine_of(board, **facts):
    return described(load_platform(board)).model_copy(update=facts)


@pytest.fixture
def plan(tmp_path):
    def make(text, board="qemu-arm64", port="kernel", conditions=None, **facts):
        experiments = read_campaign(written(tmp_path, text)).experiments
        return make_plan(experiments, machine_of(board, **facts), conditions, port)

    return make


def reader(keys, role="observed", size="64K"):
    return f'{role} = {{ access = "read", size = "{size}", {keys} }}\n'


def buffers(plan, point):
    groups = (group for group in plan.groups_of(point) if group.workload.size)
    return tuple((plan.tables.pools[group.workload.pool].name, group.workload.size) for group in groups)


def pools(plan):
    return [name for name, _ in buffers(plan, plan.points[-1])]


@pytest.mark.parametrize(
    ("board", "page", "count"),
    [
        ("zcu102", 4 * K, 16),
        ("zcu102", 16 * K, 4),
        ("zcu102", 64 * K, 1),
        ("juno", 4 * K, 16),
        ("rpi5", 16 * K, 8),
        ("rk3588", 4 * K, 64),
        ("jetson-xavier", 4 * K, 32),
        ("jetson-orin", 4 * K, 32),
    ],
)
def test_the_colours_are_the_pages_in_the_smallest_way_of_a_shared_cache(board, page, count):
    assert colour_count(machine_of(board, page_size=page)) == count


def test_a_device_tree_gives_the_colours_without_a_descriptor():
    machine, _ = interpret(read_files(None, shared_data("devicetree", "rk3588.dts")), load_platform("host"))
    assert colour_count(machine) == 64


@pytest.mark.parametrize(
    ("board", "observed", "stress", "expected"),
    [
        ("zcu102", 'colours = "25%"', 'colours = "other"', ["colours 0-3", "colours 4-15"]),
        ("zcu102", "Colors = 0.5", 'colors = "same"', ["colours 0-7", "colours 0-7"]),
        ("zcu102", 'colours = "9, 0–1"', 'colours = "OTHER"', ["colours 0-1,9", "colours 2-8,10-15"]),
        ("zcu102", "colours = 0", "colours = 1", ["colours 0", "colours 1"]),
        ("rpi4", 'banks = "25%"', 'banks = "other"', ["banks 0-1", "banks 2-7"]),
        # Address bit 10 flips the second, third and fourth bit of the bank, and bit 11 the fourth.
        ("jetson-nano", 'banks = "25%"', 'banks = 3, stride = "4K"', ["banks 0,6,8,14", "banks 3"]),
        (
            "qemu-arm64",
            'banks = 2, colours = "50%"',
            'banks = "other"',
            ["banks 2, colours 0-7", "banks 0-1,3-7"],
        ),
    ],
)
def test_what_a_value_comes_to(plan, board, observed, stress, expected):
    found = pools(plan(reader(observed) + reader(stress, "stress"), board))
    assert found == [f"ram ({words})" for words in expected]


def test_a_share_is_of_the_banks_that_the_boards_memory_has(plan):
    four_gigabytes = (Region(name="memory", kind="ram", base=0, size=4 * G),)
    assert pools(plan(reader('banks = "50%"'), "rpi5", regions=four_gigabytes)) == ["ram (banks 0-3)"]


def test_the_keys_are_dimensions_and_the_default_changes_no_point(plan):
    swept = plan(reader('colours = ["all", "25%", "4-7", { from = 0, to = 1 }]'))
    assert swept.experiments[0].dimensions["observed_colours"] == ("all", "25%", "4-7", "0", "1")
    names = [PointNames(swept).of(point).settings for point in range(5)]
    assert len(set(names)) == 5
    assert names[0] == PointNames(plan(reader("threads = 1"))).of(0).settings


def test_another_map_is_another_point_and_the_same_verified_state(plan):
    other = BankMap(masks=(1 << 20, 1 << 21, 1 << 22), pools=("ram", "dram"))
    plans = [plan(reader("banks = 0")), plan(reader("banks = 0"), banks=other)]
    assert len({PointNames(each).of(0).settings for each in plans}) == 2
    machine, descriptor = plans[0].machine, load_platform("qemu-arm64").descriptor
    caches = tuple(each.model_copy(update={"sets": None}) for each in machine.caches)
    unknowing = machine.model_copy(update={"banks": None, "caches": caches})
    assert state_digest(machine, descriptor, "kernel") == state_digest(unknowing, descriptor, "kernel")


def test_a_program_gets_a_heap_on_a_device_and_a_channel_its_buffers(plan):
    text = (
        'observed = { command = "true", colours = "25%" }\nstress = { channel = "cache", colours = "other" }'
    )
    planned = plan(text)
    heap = planned.groups[0].program.heap
    assert planned.tables.pools[heap].name == "ram (colours 0-3)"
    assert f"heap=device:/dev/upool{heap}:{2 * G // 4}" in request(planned, Visit(0, 0, 0), fresh=False)
    assert pools(planned) == ["ram (colours 4-15)"]


@pytest.mark.parametrize(
    ("text", "how", "said"),
    [
        (reader('colours = "red"'), {}, "neither a set nor a share"),
        (reader('colours = "3-1"'), {}, "neither a set nor a share"),
        (reader('colours = "0%"'), {}, "share of 0"),
        (reader('colours = "other"'), {}, "cannot refer to itself"),
        (reader("colours = 1, colors = 2"), {}, "one key"),
        (reader('colours = "12-17"'), {}, "no colours 16-17.*It has 0-15"),
        (reader('colours = "30%"'), {}, "16 equal parts.*25% or 31.25%"),
        (reader("threads = 1") + reader('colours = "other"', "stress"), {}, "leaves none"),
        (reader('colours = "25%"') + reader('colours = "75%"', "stress"), {}, 'begins at 0.*"other"'),
        (reader("colours = 0"), {"port": "user"}, "only the kernel port"),
        (reader("colours = 0"), {"page_size": 64 * K}, "way of 64 KiB is no larger than a page"),
        (reader('colours = 0, pages = "huge"'), {}, "huge page spans"),
        (reader('colours = 0, pool = "dram", mapping = "uncached"'), {}, "mapped as cached"),
        (reader('colours = 0, pool = "pvtpool"'), {}, "a hypervisor chooses"),
        (reader('colours = 0, pool = "dram"'), {"kernel": KERNEL}, "no device tree lists it as RAM"),
        ('observed = { wakeup = "1 ms", colours = 0 }', {}, "only a loop, a command or a task"),
        ('observed = { command = "true", colours = 0, pages = "huge" }', {}, "lies on base pages"),
        (
            'observed = { command = "true", colours = 0, guest = "linux" }',
            {"board": "juno"},
            "a guest's pages",
        ),
        (
            'observed = { task = "sort", heap = "bram", colours = "25%", memory_limit = "1M" }',
            {},
            "has only 256 KiB",
        ),
        ('observed = { command = "true", colours = { from = 0, to = 63 } }', {"board": "rk3588"}, "40 sets"),
        (reader("banks = 0"), {"board": "zcu102"}, "no map"),
        (reader('banks = 0, pool = "pl-dram"'), {}, 'not of "pl-dram"'),
        (reader("banks = 0"), {"board": "jetson-nano"}, 'banks = "0,6,8,14".*stride = "4 KiB"'),
        (reader("banks = 0"), {"page_size": 16 * K}, 'banks = "0-1"'),
        (reader('banks = 0, colours = "25%"'), {"board": "rpi4"}, "no page of colours 1-3.*colours 0,8"),
    ],
)
def test_what_cannot_be_done_is_refused_at_its_line(plan, text, how, said):
    with pytest.raises(InputError, match=f"(?s)c.toml:[23]: .*{said}"):
        plan(text, **how)


def test_a_cache_of_unknown_or_hashed_ways_has_no_colours(plan):
    for sets, said in ((None, "how many ways the L2"), (768, "no power of two")):
        caches = tuple(each.model_copy(update={"sets": sets}) for each in machine_of("zcu102").caches)
        with pytest.raises(InputError, match=said):
            plan(reader("colours = 0"), "zcu102", caches=caches)


def test_a_cluster_whose_cache_has_no_colours_cannot_be_observed(plan):
    caches = tuple(
        each.model_copy(update={"sets": None}) if 1 in each.cpus else each
        for each in machine_of("juno").caches
    )
    plan(reader("colours = 0, cpus = 0"), "juno", caches=caches)
    with pytest.raises(InputError, match="ways the L2 of CPU 1"):
        plan(reader("colours = 0, cpus = 1"), "juno", caches=caches)


@pytest.mark.parametrize(
    ("observed", "stress", "fitting"),
    [
        ('pool = "bram", colours = 0', "", 64),
        ('pool = "bram", colours = "25%"', 'pool = "same", colours = "same"', 64),
        ('pool = "bram", colours = "25%"', 'pool = "same", colours = "other"', 256),
        # Of the 16 pages of colour 3, each of the four buffers can have 4.
        ('pool = "bram", colours = "0-3"', 'pool = "same", colours = "3-6"', 64),
        ('pool = "dram", banks = 5, colours = "50%"', "", 16 * K),
        # 95% of what is free, less 32 MiB, is 63 MiB.
        ("colours = 7", "", 63 * K // 16),
    ],
)
def test_too_much_is_refused_with_the_largest_size_that_fits(plan, observed, stress, fitting):
    def attempt(size):
        text = reader(observed, size=size) + (reader(stress, "stress", "same") if stress else "")
        return plan(text, conditions=Conditions(privileged=True, free_memory={"ram": 100 * M}))

    with pytest.raises(InputError, match=r"c.toml:2: observed.size: .*too few free pages") as refusal:
        attempt("64M")
    advised = re.search(r"size of (\d+) ([KM])iB", refusal.value.remedy)
    assert int(advised[1]) * (K if advised[2] == "M" else 1) == fitting
    attempt(f"{fitting}K")
    with pytest.raises(InputError, match="too few free pages"):
        attempt(f"{fitting + 4}K")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("fig11", {("0-3", "4-15", 256 * K, "L2"), ("0-15", "0-15", 256 * K, "L2")}),
        ("fig12", {("0-3", "4-15", 4 * M, "L2"), ("0-11", "0-11", 256 * K, "memory")}),
        ("fig13", {("0-3", "4-15", 4 * M, "L2")}),
    ],
)
def test_on_a_stock_board_the_papers_figures_have_its_sizes_and_partitions(name, expected):
    planned = make_plan(
        read_campaign(shipped_campaigns()[name]).experiments, machine_of("kv260"), None, "kernel"
    )
    full = [
        point for point in planned.points if "idle" not in (each.role for each in planned.groups_of(point))
    ]
    assert {(buffers(planned, point), fits(planned, point)) for point in full} == {
        (((f"ram (colours {own})", 256 * K), (f"ram (colours {others})", size)), level)
        for own, others, size, level in expected
    }


@settings(max_examples=25)
@given(
    first=st.integers(0, 5000),
    count=st.integers(1, 600),
    masks=st.lists(st.integers(1, (1 << 26) - 1), max_size=4),
)
def test_a_census_is_what_counting_each_page_gives(first, count, masks):
    machine = machine_of("zcu102", banks=BankMap(masks=tuple(masks), pools=("p",)))
    pool = Pool(name="p", kind="dram", backing="reserved", base=first * 4 * K, size=count * 4 * K)
    counted = Counter(
        (frame % 16, sum(f"{frame * 4 * K & mask:b}".count("1") % 2 << bit for bit, mask in enumerate(masks)))
        for frame in range(first, first + count)
    )
    assert census(machine, pool) == counted


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("banks: {map: []}", "from 1 to 10 bits"),
        ("banks: {map: [12, [13, 13]]}", "twice"),
        ("banks: {map: [12, 13, [12, 13]]}", "follows from the entries before"),
        ("banks: {map: [0x1000]}", "from 6 to 55"),
        ("banks: {pools: [ram]}", "map is missing"),
        ("caches: {L2: {ways: 12}}", "12 ways, but they do not divide 1 MiB"),
    ],
)
def test_a_map_or_a_count_of_ways_that_cannot_be_is_refused(tmp_path, text, said):
    with pytest.raises(InputError, match=f"(?s):2: .*{said}"):
        described(platform_of(tmp_path, f"extends: zcu102\n{text}\n"))


def test_the_general_module_gets_a_pool_with_a_device_for_each_value():
    general = plan_general(machine_of("rpi4"), {"colours": ["25%", "other"], "banks": ["0"]})
    assert [(pool.name, pool.has_device) for pool in general.tables.pools] == [
        ("ram", False),
        ("ram (colours 0-3)", True),
        ("ram (colours 4-15)", True),
        ("ram (banks 0)", True),
    ]
    with pytest.raises(InputError, match="--colours: it names no part"):
        plan_general(machine_of("rpi4"), {"colours": ["other"]})
