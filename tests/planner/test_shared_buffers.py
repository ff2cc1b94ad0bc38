"""Buffers that CPUs share, or that begin at an offset: what they take, and what is refused."""

import re

import pytest

from memscope.campaign.reading import read_campaign
from memscope.machine.described import described
from memscope.machine.platform import load_platform
from memscope.planner.capacity import fits
from memscope.planner.planner import make_plan
from memscope.planner.visits import Visit
from memscope.results.identity import PointNames
from memscope.runner.protocol import request
from tests.campaign.user import K, check, written


def roles(observed, stress=""):
    text = f"observed = {{ {observed} }}\n"
    return f"{text}stress = {{ {stress} }}\nstressors = 2" if stress else text


@pytest.fixture
def plan(tmp_path):
    def plan(*keys):
        campaign = read_campaign(written(tmp_path, roles(*keys)))
        return make_plan(campaign.experiments, described(load_platform("zcu102")), None, "kernel")

    return plan


READER = 'access = "read", size = "16K", pool = "ocm"'
CHASE = 'access = "chase", size = "16K", pool = "ocm"'
IN_ITS_BUFFER = 'size = "same", pool = "same", shared = "observed"'


@pytest.mark.parametrize(
    ("observed", "stress", "kibibytes", "lenders"),
    [
        (f"{READER}, threads = 3", "", 48, {}),
        (f"{READER}, threads = 3, shared = true", "", 16, {1: 0, 2: 0}),
        (f"{READER}, threads = 3, offset = 1", "", 60, {}),
        (READER, f"{READER}, shared = true", 32, {2: 1}),
        (READER, f'access = "write", {IN_ITS_BUFFER}', 16, {1: 0, 2: 0}),
        (READER, f'access = "copy", {IN_ITS_BUFFER}', 48, {1: 0, 2: 0}),
        (
            f"{CHASE}, threads = 2, shared = true",
            f'access = "chase-write", {IN_ITS_BUFFER}',
            16,
            {1: 0, 2: 0, 3: 0},
        ),
    ],
)
def test_a_shared_buffer_is_taken_once_and_lent_by_the_first_cpu(plan, observed, stress, kibibytes, lenders):
    planned = plan(observed, stress)
    assert planned.memory == {"ocm": kibibytes * K}
    parts = [
        dict(re.findall(r"(\w+)=(\d+)", part))
        for part in request(planned, Visit(0, 0, 0), fresh=True).split("part")[1:]
    ]
    assert {int(part["cpu"]): int(part["lender"]) for part in parts if part.get("borrows")} == lenders


def test_a_cache_holds_a_shared_buffer_once(plan):
    planned = plan('access = "read", size = "512K", threads = 4, shared = [false, true]')
    assert [fits(planned, point) for point in planned.points] == ["memory", "L2"]


def test_the_defaults_leave_a_points_name_and_any_other_value_changes_it(plan):
    def name(keys):
        return PointNames(plan(READER, f"{READER}{keys}")).of(0)

    assert name(", offset = 0, shared = false") == name("")
    others = ["", ", offset = 8", ", offset = 64", ", shared = true", ', shared = "observed"']
    assert len({name(keys).settings for keys in others}) == len(others)


def test_the_size_that_a_refusal_advises_leaves_room_for_the_offset(tmp_path):
    text = roles('access = "read", size = "32K", pool = "ocm", threads = 4, offset = 8')
    assert "Use a size of 31 KiB or less" in check(tmp_path, text).err
    assert check(tmp_path, text.replace("32K", "31K")).status == 0


def test_two_cpus_can_write_different_words_of_the_same_lines(plan):
    words = 'access = "write", size = "4K", width = 8, stride = 64'
    assert plan(words, f'{words}, offset = 56, shared = "observed"').memory == {"ram": 4 * K}


@pytest.mark.parametrize(
    ("observed", "stress", "words"),
    [
        (f"{READER}, offset = 4096", "", "observed.offset: 4096 bytes lead past a page"),
        (f'{READER}, shared = "yes"', "", 'observed.shared: unknown setting "yes"'),
        (f'{READER}, shared = "observed"', "", "observed.shared: this is the observed activity"),
        ('access = "triad", shared = true', "", 'observed.shared: the access "triad" has no shared'),
        ('access = "read-back", offset = 64', "", 'observed.offset: the access "read-back" has no offset'),
        (
            'command = "true"',
            f'{READER}, shared = "observed"',
            "stress.shared: the observed activity has no buffer",
        ),
        (
            'access = "idle"',
            f'{READER}, shared = "observed"',
            "stress.shared: the observed activity has no buffer",
        ),
        (
            'access = "triad"',
            f'access = "read", {IN_ITS_BUFFER}',
            "stress.shared: the observed activity has no buffer",
        ),
        (f"{READER}, threads = 2", f'access = "read", {IN_ITS_BUFFER}', "a buffer for each of its 2 threads"),
        (READER, 'access = "read", size = "same", shared = "observed"', "stress.pool: it differs"),
        (f'{READER}, mapping = "device"', f'access = "read", {IN_ITS_BUFFER}', "stress.mapping: it differs"),
        (f'{READER}, colours = "50%"', f'access = "read", {IN_ITS_BUFFER}', "the same for any colours"),
        (READER, f'access = "read", offset = 8, {IN_ITS_BUFFER}', "ends 8 B past the observed buffer"),
        (READER, f'access = "read", tune = true, {IN_ITS_BUFFER}', "stress.tune: a loop is tuned alone"),
        (READER, f'access = "chase", {IN_ITS_BUFFER}', 'the observed "read" lays none'),
        (CHASE, f'access = "write", {IN_ITS_BUFFER}', '"write" would overwrite the links'),
        (CHASE, f'access = "memset", {IN_ITS_BUFFER}', '"memset" would overwrite the links'),
        (CHASE, f'access = "chase", chains = 2, {IN_ITS_BUFFER}', "stress.chains: it differs"),
        (CHASE, f'access = "chase", stride = 128, {IN_ITS_BUFFER}', "stress.stride: it differs"),
        (READER, f'access = "marked", {IN_ITS_BUFFER}', '"marked" has a set-up of its own'),
        (
            'access = "marked"',
            f'access = "write", {IN_ITS_BUFFER}',
            '"write" would overwrite what the set-up of "marked" lays out',
        ),
    ],
)
def test_what_cannot_be_shared_or_moved_is_refused(tmp_path, observed, stress, words):
    (tmp_path / "marked.loop.j2").write_text('{# setup = "*(char *)buffer = 1;" #}\n{{ load(at) }}')
    done = check(tmp_path, roles(observed, stress))
    assert (done.status, words in done.err) == (2, True), done.err
