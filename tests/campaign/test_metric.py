"""`metric` and `stat`, as `campaign check` takes them."""

import pytest

from memscope.campaign.reading import read_campaign
from memscope.machine.described import described
from memscope.machine.platform import load_platform
from memscope.planner.planner import make_plan
from memscope.results.identity import PointNames
from tests.campaign.user import check, written

TASK = 'observed = { task = "sobel", period = "10 ms" }\n'
LOOP = 'observed = { access = "read", size = "4K" }\n'
CLIENT = "observed = { command = \"./client\", extract.tail = { pattern = 'p99 (.*)'%s } }\n"


def plan_of(folder, text):
    campaign = read_campaign(written(folder, text))
    return make_plan(campaign.experiments, described(load_platform("zcu102")), None, "user")


@pytest.mark.parametrize(
    ("text", "samples", "rounds"),
    [
        (TASK, 1000, 20),
        (f'{TASK}stat = "misses"', 1000, 20),
        (f'{TASK}stat = "P99.9"', 10_000, 20),
        (f'{TASK}stat = "p50"', 15, 5),
        (f"{TASK}samples = 400", 400, 5),
        (f"{TASK}rounds = 4", 1000, 4),
        ('observed = { task = "sobel" }', 15, 5),
        ('observed = { wakeup = "1 ms" }\nstat = "p99"', 10_000, 5),
        (f'{LOOP}stat = "p10"', 100, 20),
    ],
)
def test_a_tail_gets_enough_samples_by_default(tmp_path, text, samples, rounds):
    (point,) = plan_of(tmp_path, text).points
    assert (point.timing.samples, point.timing.rounds) == (samples, rounds)


def test_they_change_no_points_identity(tmp_path):
    plans = (plan_of(tmp_path, TASK + keys) for keys in ("samples = 15", 'metric = "elapsed"\nstat = "max"'))
    assert len({PointNames(plan).of(0) for plan in plans}) == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            TASK,
            "Judged by the p99 of response and the missed deadlines.\n"
            "  The p99 takes 368 samples; a point has 1,000.",
        ),
        (
            f"{TASK}samples = 50",
            "the median of response and the missed deadlines.\n"
            "  The p99 takes 368 samples; a point has 50, so it will not be stated.",
        ),
        (
            f'{TASK}[[claim]]\nholds = "response < 5 ms"',
            "response < 5 ms (by the p99, which takes 368 samples)",
        ),
        (f'{TASK}metric = "deadline_met"', "Judged by the missed deadlines."),
        (CLIENT % ', better = "lower"' + 'metric = "Tail"', "Judged by the median of tail."),
    ],
)
def test_check_says_what_is_judged_and_how_many_samples_that_takes(tmp_path, text, words):
    done = check(tmp_path, text)
    assert words in done.out, done


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f'{TASK}stat = "worst"', 'c.toml:3: stat: unknown statistic "worst"'),
        (f'{TASK}metric = "respons"', 'c.toml:3: this experiment cannot be judged by "respons"'),
        (f'{LOOP}stat = "misses"', "c.toml:3: misses are counted of tasks with a deadline"),
        (f'{TASK}metric = "deadline_met"\nstat = "median"', "deadline_met is judged by the share of misses"),
        (CLIENT % "" + 'metric = "tail"', 'Add better = "lower" or "higher" to extract.tail.'),
        (f'{TASK}cases.a.stat = "max"', "c.toml:3: all cases are judged by one stat"),
        (LOOP.replace('"read"', '["read", "chase"]') + 'metric = "latency"', 'some points have no "latency"'),
    ],
)
def test_what_cannot_be_judged_is_refused(tmp_path, text, words):
    done = check(tmp_path, text)
    assert (done.status, words in done.err) == (2, True), done
