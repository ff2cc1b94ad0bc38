"""A real task in which every 10th job takes four times as long."""

import shutil
from pathlib import Path

from tests.campaign.user import dataset, memscope, written

UNEVEN = Path(__file__).parents[2] / "bench/uneven.c"
TASK = 'observed = { task = "uneven.c", args = "%d", deadline = "1 min" }\n'


def run(folder, text, results, *options):
    shutil.copy(UNEVEN, folder)
    return memscope("campaign", "run", written(folder, text), "--results", folder / results, *options)


def test_it_fails_compare_and_a_claim_at_their_defaults(tmp_path):
    assert run(tmp_path, TASK % 1, "a").status == 0
    usual = float(dataset(tmp_path / "a/c/host")["response"].median())
    claim = f'[[claim]]\nholds = "response < {2.5 * usual:.0f}"\n'
    done = run(tmp_path, TASK % 4 + claim, "b")
    assert (done.status, "p99 of response is" in done.out) == (1, True), done
    assert run(tmp_path, f'{TASK % 4}{claim}stat = "median"', "b", "--offline").status == 0
    done = memscope("compare", tmp_path / "a", tmp_path / "b", "--figure", tmp_path / "compare.png")
    assert done.status == 1, done.out


def test_records_of_another_default_of_samples_are_still_drawn(tmp_path):
    assert run(tmp_path, f"{TASK % 1}samples = 15", "a").status == 0
    done = run(tmp_path, TASK % 1, "a", "--offline")
    assert (done.status, "0 of 15" in done.out) == (0, True), done
    assert int(dataset(tmp_path / "a/c/host")["response"].count()) == 15
