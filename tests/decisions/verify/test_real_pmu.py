"""The checks of the clock and of the events, on a development machine that has counters."""

import json
import subprocess

import pytest

from tests.campaign.user import memscope

COUNTS_CYCLES = """
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    struct perf_event_attr cycles = {.size = sizeof(cycles), .exclude_kernel = 1, .exclude_hv = 1};
    int counter = syscall(SYS_perf_event_open, &cycles, 0, -1, -1, 0);
    unsigned long long count = 0;

    for (volatile int i = 0; i < 100000; i++)
        ;
    return counter < 0 || read(counter, &count, sizeof(count)) < 0 || !count;
}
"""


@pytest.fixture(scope="module")
def checks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pmu")
    subprocess.run(
        ["cc", "-x", "c", "-", "-o", folder / "counts"], input=COUNTS_CYCLES, text=True, check=True
    )
    if subprocess.run([folder / "counts"]).returncode:
        pytest.skip("perf_event_open counts no cycles here")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MEMSCOPE_STATE", str(folder / "state"))
        only = ("--only", "clock", "--only", "events")
        done = memscope("platform", "verify", *only, "--json", "--results", folder, controls=True)
    assert done.status in (0, 1, 3), done.err
    return json.loads(done.out)["checks"]


def test_the_counted_cycles_are_those_of_the_controls_clock(checks):
    ratio = checks["clock"]["numbers"][0]["value"]
    if ratio is None and "A point failed" not in checks["clock"]["cause"]:
        pytest.skip("other work disturbed every sample")
    assert 0.75 < ratio < 1.33, checks["clock"]


def test_each_traffic_event_has_its_figures_and_only_a_silent_one_fails(checks):
    """This machine's descriptor names no event, so none is relied on."""
    events = checks["events"]
    if events["verdict"] == "skipped" and not events["numbers"]:
        pytest.skip(events["cause"])
    if events["cause"].startswith("A point failed"):
        pytest.skip(f"this PMU does not give its traffic events: {events['cause']}")
    assert any(number["value"] is not None for number in events["numbers"]), events
    assert (events["verdict"] == "fail") == bool(events["falsified"]["events"]), events
    assert not events["falsified"]["meters"]
