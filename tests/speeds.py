"""Which target of the Makefile runs a test, and whether it runs beside another.

| Target | Runs |
|---|---|
| `make quick` | the tests marked `quick`, which are a part of `make test` |
| `make test` | those marked neither `more` nor `kernels` |
| `make test-more` | those marked `more`. `.ci/run` runs it after `make test` |
| `make test-kernels` | those marked `kernels` |

A test carries `board` and `kernels` itself, and may carry `more` and `parallel`. The lists below give
the other marks. Each entry is the start of a test's name under tests/. A test that nothing here names runs
in `make test`, with the machine to itself.
"""

# These tolerate a busy machine, and start no agent on this one, so they need neither its quiet nor its lock.
PARALLEL = (
    "analysis/",
    "build/",
    "bundle/test_stored.py",
    "campaign/",
    "cli/",
    "debugfs/",
    "decisions/",
    "devices/test_cuda_build.py",
    "devices/test_dma.py",
    "devices/test_planning.py",
    "devices/test_sensors.py",
    "docs/test_links.py",
    "docs/test_shown.py::test_all_that_a_page_shows",
    "docs/test_shown.py::test_what_cannot_be_run",
    "engine/test_layout.py",
    "engine/test_stream.py",
    "harness/test_tasks.py",
    "heap/",
    "inputs/",
    "kmod/",
    "machine/",
    "papers/",
    "planner/",
    "programs/test_shell.py",
    "regulator/",
    "report/",
    "results/",
    "runner/test_doctor.py",
    "runner/test_fastest.py",
    "runner/test_hooks.py",
    "runner/test_masking.py",
    "runner/test_recovery.py",
    "targets/",
    "test_campaigns.py",
    "test_speeds.py",
    "test_stalls.py",
)
# The exceptions among them. They measure this machine, or the time of an emulated one.
ALONE = (
    "cli/test_campaign.py::test_compile_leaves_sources",
    "cli/test_campaign.py::test_the_example_of_ones_own_loops",
    "cli/test_compare.py::test_a_figure_and_its_direction",
    "decisions/explain/test_command.py",
    "decisions/test_host.py",
    "decisions/verify/test_on_this_machine.py",
    "decisions/verify/test_real_pmu.py",
    "kmod/test_counters.py::test_a_count_covers",
    "kmod/test_counters.py::test_cycles_come_back",
    "kmod/test_counters.py::test_more_events",
    "kmod/test_sieves.py::test_verify_says",
    "regulator/test_guests.py",
    "regulator/test_limits.py",
    "regulator/test_shares.py",
    "results/test_dataset.py",
    "targets/ssh/test_which_machine.py::test_a_twin",
    "targets/test_command.py::test_fig4",
)
# Parallel tests that `make quick` leaves out: they start a daemon, a browser or qemu-user, or take long.
NOT_QUICK = (
    "analysis/test_change.py::test_a_slowdown_of_thirty_percent",
    "analysis/test_change.py::test_drift_is_taken",
    "analysis/test_claims.py::test_many_points",
    "analysis/test_claims.py::test_the_interval",
    "analysis/test_coverage.py",
    "build/loops/test_driven.py",
    "build/loops/test_in_order.py",
    "build/loops/test_real_runs.py",
    "build/loops/test_streams.py",
    "build/loops/test_traces.py",
    "build/test_binaries.py",
    "build/test_headers.py",
    "build/test_sdk.py",
    "build/test_toolchain.py",
    "build/test_vermagic.py",
    "bundle/",
    "cli/test_answers.py",
    "decisions/explain/test_causes.py",
    "decisions/test_exact.py",
    "decisions/test_search.py",
    "decisions/test_small_pools.py",
    "decisions/test_states.py",
    "decisions/test_stressors.py",
    "decisions/verify/test_board_checks.py",
    "decisions/verify/test_checks.py",
    "devices/test_cuda_build.py",
    "harness/",
    "heap/",
    "inputs/test_limits.py",
    "machine/test_topology.py",
    "regulator/test_policy.py",
    "report/test_frames.py::test_a_folder",
    "report/test_page.py",
    "results/test_damage.py",
    "results/test_listing.py",
    "results/test_stored.py",
    "runner/test_doctor.py",
    "targets/",
)
# What `make test` has no time for.
MORE = (
    "build/loops/test_traces.py::test_any_size",
    "build/test_binaries.py::test_a_board_with_headers",
    "build/test_binaries.py::test_a_tree_of_another_build",
    "debugfs/test_loaded.py",
    "decisions/explain/test_command.py",
    "decisions/test_host.py",
    "decisions/verify/test_on_this_machine.py",
    "devices/test_sensed_runs.py",
    "docs/test_shown.py::test_it_runs",
    "engine/test_counts.py::test_5_gib",
    "kmod/test_counters.py",
    "kmod/test_guards.py",
    "programs/test_board.py",
    "programs/test_cpu_time.py",
    "regulator/test_limits.py",
    "runner/test_recovery.py",
    "targets/qemu/test_board.py",
    "test_install.py",
    "workflow/test_fleet.py",
    "workflow/test_interruptions.py",
    "workflow/test_slurm.py",
    "workflow/test_snakefile.py",
)
# Slow tests that share no fixture. The others of one file and one board stay in one process.
SEPARABLE = ("build/loops/test_kbuild.py", "build/loops/test_traces.py", "regulator/test_papers.py")


def marks_of(name: str, own: set[str]) -> set[str]:
    """`own` has the marks that the test carries itself."""
    marks = set(own)
    if name.startswith(PARALLEL) and not name.startswith(ALONE):
        marks.add("parallel")
    if name.startswith(MORE) and "kernels" not in marks:
        marks.add("more")
    if "parallel" in marks and not marks & {"board", "more", "kernels"} and not name.startswith(NOT_QUICK):
        marks.add("quick")
    return marks
