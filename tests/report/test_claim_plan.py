"""Claims are checked before the run."""

import json

import pytest

from memscope.analysis.claims import Judgement, Verdict, judge
from memscope.analysis.source import Source
from memscope.campaign.reading import read_campaign
from memscope.machine.described import described
from memscope.machine.platform import load_platform
from memscope.report.claim_words import claim_lines
from memscope.workflow.planning import Options, Planned
from memscope.workflow.preview import preview
from tests.campaign.user import check, written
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


QUOTED = '\nexperiment = "e"\nsource = "A paper"\n'


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ('holds = "bandwidth[stressors=7] > 1"', 'no point has stressors = "7"'),
        ('holds = "bandwidth[observed_pool=hbm] > 1"', 'no point has observed_pool = "hbm"'),
        ('where.observed_size = "5M"\nholds = "bandwidth > 1"', 'no point has observed_size = "5M"'),
        ('holds = "power < 5 W"', "there is no power"),
        (
            'where = { stressors = 0, observed_access = "read" }\n'
            'holds = "bandwidth[experiment=alone] < bandwidth"',
            "all its terms are the same measurement",
        ),
        (
            'holds = "bandwidth[stressors=3] < bandwidth[stressors=all]"',
            "stressors = 3 and stressors = all are",
        ),
    ],
)
def test_a_quotation_for_which_the_machine_lacks_something_is_not_judged(tmp_path, keys, reason):
    done = check(tmp_path, CAMPAIGN + keys + QUOTED)
    assert done.status == 0
    (found,) = preview(
        read_campaign(tmp_path / "c.toml"), load_platform("zcu102"), Options(), print
    ).not_judged
    assert found.startswith(f"on this machine, {reason}")


@pytest.mark.parametrize("hardware", ["", 'hardware = "Jetson TX2"'])
@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('holds = "bandwith > 1"', 'no variable or event "bandwith"'),
        ('holds = "bandwidth[stresors=0] > 1"', 'no dimension "stresors"'),
        ('holds = "latency < 5 MB/s"', "Give the number in ns"),
        ('holds = "bandwidth[stress_access=wirte] > 1"', '"wirte"'),
        ('holds = "bandwidth[stressors=al] > 1"', 'no point has stressors = "al"'),
        ('holds = "bandwidth[experiment=cased, case=smal] > 1"', 'Did you mean "small"?'),
        # Each comes after something that the machine lacks.
        ('holds = "bandwidth[observed_pool=hbm, stress_access=wirte] > 1"', '"wirte"'),
        ('where.observed_size = ["5M", "memroy"]\nholds = "bandwidth > 1"', '"memroy"'),
        ('holds = "power < bandwith"', 'no variable or event "bandwith"'),
    ],
)
def test_a_misspelt_quotation_is_refused_on_any_machine(tmp_path, keys, words, hardware):
    done = check(tmp_path, CAMPAIGN + keys + QUOTED + hardware)
    assert done.status == 2
    assert words in done.err


def test_a_quotation_about_sd_vbs_has_its_names_checked_without_the_suite(tmp_path):
    text = '[experiment.e]\nobserved.task = "sort"\n[[claim]]\nwhere.observed_task = "sd-vbs/sift"' + QUOTED
    assert "it is about SD-VBS" in check(tmp_path, text + 'holds = "response < 1 s"').out
    assert 'Did you mean "response"?' in check(tmp_path, text + 'holds = "respons < 1 s"').err


@pytest.mark.parametrize(
    ("hardware", "descriptor", "model", "is_judged"),
    [
        ("ZCU102", "extends: zcu102\ndescription: Ours", "ours", True),
        ("ZCU102", "extends: kv260", "ZynqMP ZCU102 Rev1.0", True),
        ("ZCU102", "extends: kv260", "ZynqMP KV260 revB", False),
        ("ZCU102", "extends: qemu-arm64", "linux,dummy-virt", False),
        ("Jetson Nano", "extends: jetson-orin", "NVIDIA Jetson Orin Nano Developer Kit", False),
        (["Jetson TX2", "Jetson AGX Xavier"], "extends: jetson-tx2", "quill", True),
        (["Jetson TX2", "Jetson AGX Xavier"], "extends: jetson-xavier", "Jetson-AGX", True),
        (["Jetson TX2", "Jetson AGX Xavier"], "extends: jetson-orin", "Jetson AGX Orin", False),
        ("Core i7-3820", "extends: rpi4", "Intel(R) Core(TM) i7-3820 CPU @ 3.60GHz", True),
        ("Core i7-3820", "extends: rpi4", "Intel(R) Core(TM) i7-3820QM CPU @ 2.70GHz", False),
    ],
)
def test_a_quoted_number_is_judged_only_on_its_hardware(tmp_path, hardware, descriptor, model, is_judged):
    text = f'{CAMPAIGN}holds = "bandwidth = 5 ± 1"\nhardware = {json.dumps(hardware)}{QUOTED}'
    (tmp_path / "lab.yaml").write_text(descriptor)
    platform = load_platform(str(tmp_path / "lab.yaml"))
    machine = described(platform).model_copy(update={"model": model})
    planned = Planned.make(read_campaign(written(tmp_path, text)), (), platform, machine, None, "kernel")
    names = hardware if isinstance(hardware, str) else "Jetson TX2 or the Jetson AGX Xavier"
    assert planned.not_judged == ("" if is_judged else f"the quoted number is for the {names}",)


def test_unjudged_quotations_share_a_line(tmp_path):
    (claim,) = read_campaign(written(tmp_path, f'{CAMPAIGN}holds = "bandwidth > 1"{QUOTED}')).claims
    one, other = (Judgement(claim, "lab", Verdict.SKIPPED, reason) for reason in ("it is shut", "it is late"))
    assert list(claim_lines([one, one])) == ["On lab, 2 quotations are not judged: it is shut."]
    assert list(claim_lines([one, other, one])) == [
        "On lab, 3 quotations are not judged.",
        "  not judged  3 quotations: it is shut; it is late.",
    ]
    own = Judgement(claim.model_copy(update={"source": ""}), "lab", Verdict.SKIPPED, "it is late")
    assert [line.strip() for line in claim_lines([one, own, one])][1:] == [
        "not judged  bandwidth > 1",
        "It is late.",
        "not judged  2 quotations: it is shut.",
    ]
