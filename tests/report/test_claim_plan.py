"""Claims are checked before the run."""

import pytest

from memscope.analysis.claims import judge
from memscope.analysis.source import Source
from memscope.campaign.reading import read_campaign
from tests.campaign.user import check
from tests.results.made_up import made_up

CAMPAIGN = """[experiment.e]
observed = { access = ["read", "chase"], size = ["16K", "4M"] }
stress = { access = "write", size = "4M" }
[experiment.alone]
observed = { access = "read", size = ["16K", "4M"] }
stressors = 0
[experiment.cased]
stressors = 0
cases.small.observed = { access = "read", size = ["8K", "16K"] }
cases.large.observed = { access = "read", size = ["1M", "4M"] }
cases.one.observed = { access = "read", size = "4K" }
[[claim]]
"""
E = '\nexperiment = "e"'


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('holds = "bandwith > 1"' + E, 'Did you mean "bandwidth"?'),
        ('holds = "bandwidth[stresors=0] > 1"' + E, 'there is no dimension "stresors"'),
        ('holds = "bandwidth[stressors=7] > 1"' + E, 'no point has stressors = "7"'),
        ('where = { observed_size = "5M" }\nholds = "bandwidth > 1"' + E, 'observed_size = "5M"'),
        ('where = { platform = "zcu120" }\nholds = "bandwidth > 1"' + E, 'Did you mean "zcu102"?'),
        ('holds = "latency < 1"\nexperiment = ["e", "alone"]', "only a chase has a latency"),
        ('holds = "latency[observed_access=read] < 1"' + E, "none of the points that the claim selects has"),
        ('holds = "bandwidth[case=small, observed_size=4M] > 1"\nexperiment = "cased"', "selects no point"),
        ('holds = "bandwidth[experiment=alone] / bandwidth < 2"' + E, "a point with stressors = 1"),
        ('holds = "bandwidth[case=small] > bandwidth[case=large]"\nexperiment = "cased"', "not all terms"),
        ('holds = "bandwidth[case=one] > 1"\nexperiment = "cased"\nwhere.observed_size = "1M"', "no point"),
        ('holds = "bandwidth > 5 ms"' + E, "Give the number in MB/s"),
        ('holds = "latency / 1000 < 5 ms"' + E, "Give a bare number"),
        ('holds = "latency < bandwidth"' + E, "one side is in ns, and the other in MB/s"),
    ],
)
def test_a_claim_that_cannot_be_judged_is_refused_at_its_line(tmp_path, keys, words):
    done = check(tmp_path, CAMPAIGN + keys)
    assert done.status == 2
    assert "c.toml:13: " in done.err
    assert words in done.err


@pytest.mark.parametrize("shape", ["grid", "list"])
@pytest.mark.parametrize(
    ("where", "sizes"), [("", {1 << 20, 4 << 20}), ('where.observed_size = "4M"', {4 << 20})]
)
def test_a_case_with_one_value_is_the_baseline_for_each_value_of_another(tmp_path, shape, where, sizes):
    text = (
        f'{CAMPAIGN}holds = "bandwidth[case=one] < 2 * bandwidth[case=large]"\nexperiment = "cased"\n{where}'
    )
    assert check(tmp_path, text).status == 0
    sources = [Source.of(data) for data in made_up(tmp_path, text, shape=shape)]
    result = judge(read_campaign(tmp_path / "c.toml").claims[0], sources)
    assert result.verdict == "holds"
    assert {each.keys["observed_size"] for each in result.findings} == sizes


def test_check_lists_the_claims_and_says_which_are_not_judged(tmp_path):
    claims = """says = "Calm"
holds = "bandwidth[experiment=alone] / bandwidth[stressors=all] < 2"
experiment = "e"
[[claim]]
holds = "latency < 100 ns"
experiment = "e"
stat = "p99"
source = "A paper"
[[claim]]
holds = "power < 5"
experiment = "e"
where = { platform = "host" }
"""
    assert check(tmp_path, CAMPAIGN + claims).out.splitlines()[-4:] == [
        "Claims:",
        "  Calm: bandwidth[experiment=alone] / bandwidth[stressors=all] < 2 (by the median)",
        "  latency < 100 ns (by the p99, which takes 368 samples; quoted from A paper)",
        "  power < 5 (not judged: it is about another platform)",
    ]
    assert (
        '(not judged: the experiment "alone" was left out)'
        in check(tmp_path, CAMPAIGN + claims, "--only", "e").out
    )
