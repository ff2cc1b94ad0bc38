"""The regulator of the general module, driven through debugfs while things go wrong."""

from unittest import mock

import pytest

from memscope.machine.described import described
from memscope.runner import debugfs as general
from tests.boards import booted
from tests.kmod.runs import complaints, run, written
from tests.regulator.rig import BUSY, STALLED, rate, small_board
from tests.stalls import least_stalled, watching, worst_share

KERNELS = [
    pytest.param("qemu-arm64-6.12", marks=pytest.mark.board),
    *(pytest.param(name, marks=pytest.mark.kernels) for name in ("qemu-arm64-5.10", "qemu-arm64-rt")),
]
# `spin MASK` starts a busy process. `share PID` prints the part of the time in which it ran.
TOOLS = """
cd /sys/kernel/debug/memguard
spin() { taskset $1 sh -c 'while :; do :; done' >/dev/null 2>&1 </dev/null & spinning="$spinning $!"; }
trap 'kill -9 $spinning 2>/dev/null || :' EXIT
look() { read ran rest </proc/$1/schedstat; read now rest </proc/uptime; echo $ran $now; }
share() {
    sleep 0.3; before=$(look $1); sleep $seconds
    echo $before $(look $1) | awk '{ print ($3 - $1) / ($4 - $2) / 1e9 }'
}
parked() { until grep -q sleep_off_debt /proc/$1/stack; do sleep 0.05; done; }
set -e
"""
LOOK = 3
"""The seconds for which `share` looks."""
LOWEST = "640 MB/s"
LONG_PERIOD = 'echo "period 40 ms" >settings'


class Limits:
    def __init__(self, board):
        self.board = board
        general.load_general(board.target, board.platform, print)
        board.shell('cp "$(find /tmp /run /dev/shm /root -name memscope.ko | head -1)" /memscope.ko')

    def __call__(self, script):
        done = self.board.target.run(f"seconds={LOOK}{TOOLS}{script}", timeout=240)
        assert done.status == 0, done.stderr
        return done.stdout.decode()

    def reload(self):
        self.board.shell("[ ! -d /sys/module/memscope ] || rmmod memscope; insmod /memscope.ko")

    def unstalled(self, script):
        """What a script prints. If the host has stalled the emulator, it runs again on a fresh module."""

        def attempt():
            self.reload()
            self(LONG_PERIOD)
            with watching(self.board.pid) as looks:
                said = self(script)
            return said, worst_share(looks, LOOK)

        return least_stalled(attempt, STALLED)

    def shares(self, script):
        return [float(word) for word in self.unstalled(script).split()]


@pytest.fixture(scope="module", params=KERNELS)
def loaded(request, tmp_path_factory):
    with booted(small_board(tmp_path_factory.mktemp("limits"), request.param)) as board:
        yield Limits(board)


@pytest.fixture
def limits(loaded):
    yield loaded
    loaded.reload()
    assert complaints(loaded.board.shell("dmesg")) == []


def about(*shares):
    return pytest.approx(shares, rel=0.15)


FREE = pytest.approx(1, abs=0.2)


def test_a_cpus_limit_holds_any_program_until_it_is_removed(limits):
    script = f"""spin 2; echo "cpu 1 {rate(0.4)}" >limits; share $!
        echo "cpu 1 none" >limits; share $!"""
    assert limits.shares(script) == [pytest.approx(0.4, rel=0.15), FREE]
    assert "The regulator is stopped" in limits("cat status")


def test_a_limit_follows_a_process_to_another_cpu_and_spares_its_neighbour(limits):
    script = f"""spin 2; other=$!; spin 2; echo "pid $! {rate(0.2)}" >limits
        share $!; share $other; taskset -p 1 $! >/dev/null; share $!"""
    assert limits.shares(script) == about(0.2, 0.8, 0.2)


def test_a_cpus_limit_also_holds_within_a_long_system_call(limits):
    """Each read takes this emulator many periods, which a debt alone would make bursts of."""
    script = f"""taskset 2 dd if=/dev/zero of=/dev/null bs=512M 2>/dev/null & spinning=$!
        echo "cpu 1 {rate(0.4)}" >limits; share $!; share $(pidof memguard/1)"""
    program, throttle_thread = limits.shares(script)
    assert [program] == about(0.4)
    assert throttle_thread > 0.3


def test_weights_divide_the_guaranteed_total(limits):
    script = f"""echo "guaranteed {rate(1)}" >settings
        echo "cpu 0 weight 3" >limits; echo "cpu 1 weight 1" >limits
        cat usage; spin 2; share $!"""
    *usage, share = limits.unstalled(script).splitlines()
    assert [int(line.split()[3]) / 1e6 / BUSY for line in usage[1:]] == [0.75, 0.25]
    assert [float(share)] == about(0.25)


def test_a_limit_on_writes_holds_beside_a_percentage_and_is_removed_alone(limits):
    script = f"""echo "guaranteed {rate(1)}" >settings; echo "write_budgets on" >settings
        spin 2; echo "cpu 1 60%" >limits; echo "cpu 1 writes {rate(0.3)}" >limits; cat limits; share $!
        echo "cpu 1 writes none" >limits; echo "guaranteed {rate(0.5)}" >settings; cat usage"""
    reads, writes, share, _, usage = limits.unstalled(script).splitlines()
    assert (reads, writes) == ("cpu 1 60%", f"cpu 1 writes {0.3 * BUSY * 1e6:.0f} B/s")
    assert [float(share)] == about(0.3)
    assert (int(usage.split()[3]) / 1e6 / BUSY, usage.split()[-2]) == (0.3, "0")


def test_a_weight_follows_the_priority_of_the_task_that_runs(limits):
    """The scheduler's weights are 1024 for nice 0, 335 for 5 and 3121 for -5.

    The limit is a process's, since a CPU's would also take the priority of the task that reads `usage`.
    """
    script = f"""{LONG_PERIOD}; echo "guaranteed {rate(1)}" >settings; spin 2
        echo "cpu 0 weight 1000" >limits; echo "pid $! weight priority" >limits
        for nice in 5 -5; do renice $nice -p $! >/dev/null; sleep 1; awk 'END {{print $4}}' usage; done"""
    budgets = [int(word) / 1e6 / BUSY for word in limits(script).split()]
    assert budgets == pytest.approx([0.01 + 0.98 * each / (1000 + each) for each in (335, 3121)], rel=0.03)


@pytest.mark.parametrize(
    ("entry", "line", "cause"),
    [
        ("limits", "cpu 0-1 0 MB/s", "a budget of 0"),
        ("limits", "cpu 0-1 1 B/s", "hardly get anywhere"),
        ("limits", "cpu 1 -5 MB/s", "no rate"),
        ("limits", "cpu 1 500", "no rate"),
        ("limits", "cpu 1 5000 Mb/s", "no rate"),
        ("limits", "cpu 7 1 GB/s", "CPUs"),
        ("limits", "pid 99999999999999999999 1 GB/s", "no such process"),
        ("limits", "pid 2 1 GB/s", "no such process"),
        ("limits", "cpu 1 weight 2", "weights need a total"),
        ("limits", "cpu 1 25%", "percentages need a total"),
        ("limits", "cpu 1 writes 1 GB/s", "write_budgets on"),
        ("settings", "period 0 ms", "100 us to 100 ms"),
        ("settings", "reclaim maybe", "on or off"),
    ],
)
def test_a_bad_line_is_refused_and_limits_nothing(loaded, entry, line, cause):
    said = loaded(f'if echo "{line}" >{entry}; then exit 1; fi; cat status limits')
    assert cause in said.splitlines()[-1]
    assert "The regulator is stopped" in said


def test_a_huge_budget_holds_nothing_and_the_lowest_on_every_cpu_can_be_removed(limits):
    script = f"""spin 2; echo "cpu 1 99999999999999999999999 GB/s" >limits; share $!
        echo "cpu 0-1 {LOWEST}" >limits; echo "cpu 0-1 none" >limits; share $!"""
    assert limits.shares(script) == [FREE, FREE]


def test_unloading_under_load_frees_the_held_and_those_about_to_be(limits):
    """The sleepers wake on a CPU without budget, and so are told to park, but mostly sleep in the kernel."""
    script = f"""spin 2; spinner=$!; cd /
        for sleeper in 1 2 3; do
            taskset 2 sh -c 'while :; do usleep 20000; done' >/dev/null 2>&1 & spinning="$spinning $!"
        done
        taskset -p 1 $$ >/dev/null
        for turn in 1 2 3 4 5; do
            [ $turn = 1 ] || insmod /memscope.ko
            echo "cpu 1 {LOWEST}" >/sys/kernel/debug/memguard/limits
            parked $spinner
            rmmod memscope
        done
        kill -9 ${{spinning#* $spinner}}; share $spinner"""
    assert limits.shares(script) == [FREE]


def test_a_cpu_goes_offline_while_it_holds_a_task_and_has_its_limit_again_afterwards(limits):
    script = f"""spin 2; online=/sys/devices/system/cpu/cpu1/online; echo "cpu 1 {rate(0.2)}" >limits
        for turn in 1 2 3; do parked $!; echo 0 >$online; echo 1 >$online; taskset -p 2 $! >/dev/null; done
        parked $!; echo 0 >$online; share $!
        echo 1 >$online; taskset -p 2 $! >/dev/null; share $!"""
    assert limits.shares(script) == [FREE, pytest.approx(0.2, rel=0.15)]


def test_a_process_that_is_killed_while_it_is_held_takes_its_limit_with_it(limits):
    script = f"""for turn in 1 2 3 4 5; do
            spin 2; echo "pid $! {LOWEST}" >limits; parked $!; kill -9 $!; wait $! || :
        done
        spin 2; share $!; cat limits"""
    assert limits.shares(script) == [FREE]


@pytest.mark.kernels
@pytest.mark.parametrize("name", [each.values[0] for each in KERNELS])
def test_without_a_pmu_a_campaign_and_the_module_itself_refuse_a_budget(name, tmp_path):
    with (
        booted(small_board(tmp_path, name, cpu="cortex-a53,pmu=off")) as board,
        board.over_ssh(tmp_path) as lab,
    ):
        text = f'[experiment.e]\nobserved = {{ command = "true", budget = "{rate(0.5)}" }}'
        assert "no PMU for CPU 0-1" in run(written(tmp_path / "c.toml", text), lab, status=2).stderr
        # A module that was built for the same board with a PMU.
        machine, conditions = general.survey(board.target, board.platform)
        hopeful = machine.model_copy(update={"pmus": described(board.platform).pmus})
        with mock.patch.object(general, "survey", return_value=(hopeful, conditions)):
            limits = Limits(board)
        said = limits.unstalled(
            f'spin 2; if echo "cpu 1 {rate(0.2)}" >limits; then exit 1; fi; cat status; share $!'
        )
        assert "it has no PMU that counts the event" in said
        assert float(said.split()[-1]) == FREE
        board.shell("rmmod memscope")
        assert complaints(board.shell("dmesg")) == []


def test_a_held_process_takes_its_signals_and_can_be_killed(limits):
    script = f"""echo "period 10 ms" >settings; : >/tmp/took
        loop='trap "echo >>/tmp/took" USR1; echo >>/tmp/took; while :; do :; done'
        taskset 2 sh -c "$loop" >/dev/null 2>&1 &
        spinning=$!; taskset -p 1 $$ >/dev/null
        taken() {{ until [ $(wc -l </tmp/took) -gt $1 ]; do sleep 0.05; done; }}
        taken 0; echo "cpu 1 {rate(0.2)}" >limits
        for turn in 1 2 3; do parked $spinning; kill -USR1 $spinning; taken $turn; done
        parked $spinning; kill -9 $spinning; wait $spinning || echo $?"""
    assert limits(script).split() == ["137"]
