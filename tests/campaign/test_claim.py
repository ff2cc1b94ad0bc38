import pytest

from memscope.campaign.claim import Claim
from memscope.campaign.comparison import parse_statement
from memscope.campaign.reading import read_campaign
from memscope.errors import BadValueError, InputError

ONE = '[experiment.e]\nobserved = { access = "read" }\n'
TWO = ONE + '[experiment.Other]\nobserved = { access = "chase" }\n'


def read(folder, text):
    (folder / "c.toml").write_text(text)
    return read_campaign(folder / "c.toml")


def spelled(text):
    return [(each.left.text, each.sign, each.right.text) for each in parse_statement(text).comparisons]


def test_a_range_is_two_comparisons_of_its_middle():
    assert spelled("0.9 < a / b ≤ 1.1") == [("a / b", ">", "0.9"), ("a / b", "<=", "1.1")]


@pytest.mark.parametrize(
    ("about", "unit", "ends"),
    [
        ("200 ns ± 10%", "ns", (180, 220)),
        ("1.5 us +/- 100 ns", "ns", (1400, 1600)),
        ("2 GB/s ± 5%", "MB/s", (1900, 2100)),
        ("3.2±0.3", "", (2.9, 3.5)),
        ("40× ± 10", "", (30, 50)),
        ("-4 ± 25%", "", (-5, -3)),
    ],
)
def test_a_number_with_a_tolerance_is_a_range(about, unit, ends):
    low, high = parse_statement(f"a[stressors=0] = {about}").comparisons
    assert (low.sign, high.sign) == (">=", "<=")
    assert (low.right.in_unit(unit), high.right.in_unit(unit)) == pytest.approx(ends)


def test_a_sign_in_a_selection_or_a_quoted_name_is_no_comparison():
    assert spelled("a[case='x<y', stressors=0]>='b>c'") == [("a[case='x<y', stressors=0]", ">=", "'b>c'")]


@pytest.mark.parametrize(
    ("number", "unit", "value"),
    [
        ("100", "ns", 100),
        ("1e3", "ns", 1000),
        ("1.5 µs", "ns", 1500),
        ("0.5ns", "ns", 0.5),
        ("2 s", "ms", 2000),
        ("2.5 GB/s", "MB/s", 2500),
        ("64 KiB", "B", 65536),
        ("99.9%", "", 0.999),
        ("5%", "%", 5),
        ("-5 us", "ns", -5000),
        ("80 °C", "°C", 80),
        ("5 ops/s", "ops/s", 5),
        ("2×", "", 2),
        ("-1 / 4", "", -0.25),
    ],
)
def test_a_number_is_converted_to_the_unit_of_the_other_side(number, unit, value):
    assert parse_statement(f"a < {number}").comparisons[0].right.in_unit(unit) == value


@pytest.mark.parametrize(
    ("number", "unit"), [("5 ms", "MB/s"), ("5 ms", ""), ("5%", "ns"), ("5 mW", "W"), ("1 GB", "MB/s")]
)
def test_a_number_in_another_kind_of_unit_is_refused(number, unit):
    with pytest.raises(BadValueError, match="is compared with a quantity"):
        parse_statement(f"a < {number}").comparisons[0].right.in_unit(unit)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('holds = "bandwidth == 2"', "0.95 < a / b < 1.05"),
        ('holds = "bandwidth = 2"', "no measurement can show"),
        ('holds = "bandwidth < 2 +/- 1"', "a tolerance stands once"),
        ('holds = "bandwidth = 2 +/- 1 +/- 1"', "a tolerance stands once"),
        ('holds = "bandwidth = bytes +/- 1"', "a quantity, a number"),
        ('holds = "bandwidth = 2 GB/s +/- 100"', "differ in their units"),
        ('holds = "bandwidth = 50% +/- 1%"', "percentage points"),
        ('holds = "bandwidth = 0 +/- 10%"', "leaves no room"),
        ('hardware = "ZCU102"\nholds = "bandwidth > 1"', "only a quotation"),
        ('hardware = "?"\nsource = "A paper"\nholds = "bandwidth > 1"', "names no board"),
        ('holds = "bandwidth => 2"', "Use <, <=, > or >="),
        ('holds = "bandwidth"', "compares nothing"),
        ('holds = "bandwidth <"', "is empty"),
        ('holds = "1 < 2"', "names no variable"),
        ('holds = "1 < bandwidth > 2"', "point the same way"),
        ('holds = "2 < bandwidth < 1"', "nothing lies above 2 and below 1"),
        ('holds = "bandwidth > 1 and bandwidth < 2"', "a [[claim]] for each"),
        ('holds = "bandwidth[stressors=0 < 2"', 'needs "]"'),
        ('holds = "latency < latency[stressors=0] + 5 ns"', "stands alone"),
        ('holds = "bandwidth > 5 Gb/s"', "bits or bytes"),
        ('holds = "bandwidth[platform=a] > 1"', "memscope compare"),
        ("holds = true", "in quotes"),
        ('experiment = "f"\nholds = "bandwidth > 1"', 'no experiment "f"'),
        ('experiment = "old.nc"\nholds = "bandwidth > 1"', "memscope compare"),
        ('holds = "bandwidth[experiment=f] > 1"', 'no experiment "f"'),
        ('stat = "median"\nholds = "deadline_met >= 1"', "even where deadlines were missed"),
    ],
)
def test_a_bad_claim_is_refused_at_its_line(tmp_path, keys, words):
    with pytest.raises(InputError) as caught:
        read(tmp_path, f"{ONE}[[claim]]\n{keys}\n")
    assert words in str(caught.value)
    assert caught.value.where.line == 4


def test_a_claim_names_its_experiment_if_there_are_several(tmp_path):
    with pytest.raises(InputError, match="does not say which experiment"):
        read(tmp_path, TWO + '[[claim]]\nholds = "latency < 100"')
    (claim,) = read(tmp_path, TWO + '[[claim]]\nholds = "latency < 100"\nexperiment = "other"').claims
    assert claim.experiment == ("Other",)
    (claim,) = read(tmp_path, TWO + '[[claim]]\nholds = "latency[experiment=other] < 100"').claims
    assert claim.selected_experiments == ["other"]


@pytest.mark.parametrize(
    ("keys", "statistic"),
    [
        ({"holds": "latency < 1"}, "median"),
        ({"holds": "latency < 1", "stat": "p100"}, "max"),
        ({"holds": "deadline_met > 0.9"}, "mean"),
        ({"holds": "deadline_met >= 100%"}, "min"),
    ],
)
def test_the_statistic_suits_the_variable(keys, statistic):
    assert Claim.model_validate(keys).statistic == statistic
