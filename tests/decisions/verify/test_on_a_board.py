"""`platform verify` on `qemu-arm64`, which ignores flushes and mapping types, and with faulty memories."""

import json

import pytest

from tests.campaign.user import memscope
from tests.faulty_memory import faulty_board

pytestmark = pytest.mark.board


def verify(platform, folder, *names):
    only = [word for name in names for word in ("--only", name)]
    done = memscope("platform", "verify", platform, *only, "--json", "--results", folder / "results")
    assert done.status == 1, done.out + done.err
    return json.loads(done.out)["checks"]


@pytest.mark.more
def test_memories_that_wrap_drop_writes_or_mirror_another_are_found(tmp_path):
    with faulty_board(tmp_path) as board:
        checks = verify(board, tmp_path, "pools-hold", "pools-alias")
    hold, alias = checks["pools-hold"], checks["pools-alias"]
    assert (hold["verdict"], set(hold["falsified"]["pools"])) == ("fail", {"wrapped", "rom"})
    assert 'About 50% of the 4 MiB of "wrapped" holds. Nothing of "rom" holds.' in hold["cause"]
    assert (alias["verdict"], set(alias["falsified"]["pools"])) == ("fail", {"left", "right"})
    # A line of 8 words in each page of 2 MiB, less the page that the kernel port keeps spare.
    assert sorted(number["value"] for number in alias["numbers"]) == [0, 0, 8 * 511]


@pytest.mark.kernels
def test_in_qemu_flushes_and_mappings_fail_and_the_pools_pass(tmp_path):
    verdicts = {name: check["verdict"] for name, check in verify("qemu-arm64", tmp_path).items()}
    expected = {"flush": "fail", "uncached": "fail", "pools-hold": "pass", "pools-alias": "pass"}
    expected |= {"events": "skipped", "regulator": "fail", "cache-ways": "skipped"}
    assert {name: verdicts[name] for name in expected} == expected
    assert verdicts["ports"] != "skipped"
