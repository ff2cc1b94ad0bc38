"""Where the loops of a visit really write, as a loop's set-up finds it in the visit after."""

import json
import re
import subprocess

import pytest

from tests.campaign.user import memscope, needs_two_cpus, written

pytestmark = needs_two_cpus

# It prints its buffer's place in the page, and each word that a store has reached.
WITNESS = """{#
setup = '''
unsigned long long *words = buffer;
unsigned long i;

fprintf(stderr, "witness %lu", (unsigned long)buffer % 4096);
for (i = 0; i < size / 8; i++)
    if (words[i] == 0x5a5a5a5a5a5a5a5aULL)
        fprintf(stderr, " %lu", 8 * i);
fprintf(stderr, ".");
'''
#}
{{ load(at) }}
"""
CAMPAIGN = """
passes = 2
samples = 1
stressors = 1
observed = { access = "witness", size = 256, offset = 24 }
stress = { access = "write", size = 192, width = 8, stride = 64, offset = 40, shared = "observed" }
cases.shared.observed = { access = "read", width = 8 }
cases.own.stress.shared = false
cases.apart = { observed = { access = "read", width = 8 }, stress = { shared = false, offset = 48 } }
cases.chases.observed = { access = "chase", offset = 64 }
cases.chases.stress = { access = "chase-write", size = "same", offset = "same" }
"""


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    (folder / "witness.loop.j2").write_text(WITNESS)
    done = memscope("campaign", "compile", written(folder, CAMPAIGN), "--results", folder)
    assert done.status == 0, done.err
    return folder / "c/host/build"


@pytest.fixture(scope="module")
def requests(build):
    lines = (build / "requests.txt").read_text().replace("fresh=1", "fresh=0").splitlines(keepends=True)
    visits = [line for line in lines if line.startswith("visit")]
    marks = {"chases": "offset=64", "shared": "borrows", "apart": "offset=48", "own": "offset=40"}
    return {next(name for name, mark in marks.items() if mark in line): line for line in visits}


def visit(build, *lines):
    """Each reply's error, or None; and what the witness found."""
    done = subprocess.run(
        [build / "agent"], input="".join(lines), capture_output=True, text=True, timeout=120
    )
    replies = [json.loads(line) for line in done.stdout.splitlines() if line]
    errors = [reply.get("error") for reply in replies if {"error", "parts"} & set(reply)]
    return errors, re.findall(r"witness ([0-9 ]+)\.", done.stderr)


def test_a_stressor_writes_at_its_offset_in_the_observed_buffer_only_if_it_shares_that(build, requests):
    order = [requests[name] for name in ("apart", "own", "shared", "own")]
    assert visit(build, *order) == ([None] * 4, ["24", "24 16 80 144"])


def test_a_second_chase_follows_the_links_of_the_first(build, requests):
    assert visit(build, requests["chases"], requests["chases"])[0] == [None, None]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("offset=40", "offset=152", "does not fit its lender's buffer"),
        ("offset=40", "offset=4096", "its offset does not suit its loop"),
        (r"lender=\d+", "lender=4000", "its lender has no buffer of its own"),
    ],
)
def test_the_engine_refuses_a_request_that_would_leave_the_buffer(build, requests, old, new, words):
    (error,), _ = visit(build, re.sub(old, new, requests["shared"]))
    assert words in error


def test_the_engine_refuses_a_writer_of_what_a_set_up_lays_out(build, requests):
    head, witness = requests["own"].split(" part ")[:2]
    writer = requests["shared"].strip().split(" part ")[2]
    (error,), _ = visit(build, f"{head} part {witness} part {writer}\n")
    assert "overwrite what its lender's set-up lays out" in error


def test_the_engine_refuses_a_chase_without_links_and_a_writer_of_links(build, requests):
    (head, reader, writer), (_, chase, follower) = (
        requests[name].strip().split(" part ")[:3] for name in ("shared", "chases")
    )
    follower = follower.replace("offset=64", "offset=0")
    writer = writer.replace("offset=40", "offset=64")
    errors, _ = visit(
        build, f"{head} part {reader} part {follower}\n", f"{head} part {chase} part {writer}\n"
    )
    assert "its lender lays no links" in errors[0]
    assert "overwrite its lender's links" in errors[1]
