"""The steps of `pages`: a pilot, a survey, the search, a choice, and fresh runs of that choice."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import ceil, isnan, nan
from pathlib import Path

from memscope.activities.memories import HUGE, Memory, pool_of, setting_of
from memscope.activities.users_program import ProgramActivity
from memscope.analysis.intervals import Ratio
from memscope.campaign.experiment import OBSERVED
from memscope.decisions.pages.choice import chosen
from memscope.decisions.pages.gains import Timings, share_of_gain
from memscope.decisions.pages.inventory import Inventory, take_inventory
from memscope.decisions.pages.outcome import PLACEMENT_FILE, Confirmation, Outcome
from memscope.decisions.pages.page import write_report
from memscope.decisions.pages.plans import Piece, table_to_apply, whole
from memscope.decisions.pages.profile import PAGES_FILE, PAGES_FORMAT, PageProfile, Unmeasured
from memscope.decisions.pages.search import LEAST_ROUNDS, Memories, Search
from memscope.decisions.pages.trials import Trials
from memscope.decisions.pilot import run_pilot
from memscope.decisions.profile import EMULATED
from memscope.decisions.subject import Subject
from memscope.decisions.written import retire_campaign, write_campaign
from memscope.errors import BadValueError, InputError, RunError
from memscope.inputs.units import format_size
from memscope.machine.memory import TRANSPARENT
from memscope.planner.draft import Draft
from memscope.planner.pools import Pools
from memscope.results.ownership import check_replaceable, replacing_ours
from memscope.workflow.chain import CampaignChain

NONE, PLACED, ALL = "none", "as placed", "all"

# The runs that --time must allow for: the pilot, the survey, two rounds of five candidates, and the choice.
_LEAST_RUNS = 25
_CONFIRMING_ROUNDS = 6
_SHARE_FOR_CONFIRMING = 0.25
_SECONDS_FOR_THE_REPORT = 4


@dataclass(frozen=True)
class Question:
    began: float
    seconds: float
    fast: Memory
    slow: Memory
    room: int | Fraction
    """Bytes of the fast memory, or a share of the program's objects."""


def _memories(chain: CampaignChain, question: Question) -> tuple[Memories, dict[str, str]]:
    """Refuses what the machine lacks. Also gives the settings with which the placer finds each memory."""
    machine, conditions = chain.connected.probed
    draft = Draft(machine, conditions, chain.connected.port, Pools(machine, lambda _: None), None)
    pools, settings = {}, {}
    for option, memory in (("fast", question.fast), ("slow", question.slow)):
        try:
            pools[option] = pool = draft.workloads.pools[pool_of(draft, memory)]
        except BadValueError as fault:
            raise InputError(f"--{option} {memory}: {fault.cause}", fault.remedy) from None
        if not memory.colours:
            settings[str(memory)] = setting_of(pool, memory.pages)
    is_huge = HUGE in (question.fast.pages, question.slow.pages)
    unit = draft.workloads.huge_page if is_huge else machine.page_size
    capacity = min(pools["fast"].size, conditions.free_memory.get(pools["fast"].name, pools["fast"].size))
    if question.fast.pages == HUGE and not machine.transparent_huge_pages:
        capacity = conditions.free_huge_pages * unit
    if isinstance(question.room, int) and not unit <= question.room <= capacity:
        raise InputError(
            f"--room is {format_size(question.room)}",
            f"Of {question.fast}, give from {format_size(unit)} to {format_size(capacity)}.",
        )
    return Memories(str(question.fast), str(question.slow), unit, capacity), settings


def _nothing_to_measure(subject: Subject, others: Sequence[Unmeasured]) -> RunError:
    lines = [f"  {each.name}, {format_size(each.size)}: {each.reason}" for each in others[:5]]
    return RunError(
        f"{subject.title} has no object that could be measured",
        "\n".join(
            [
                *lines,
                "Give it a larger input. A static program, or one that asks the kernel for memory without the"
                " C library, shows none.",
            ]
        ),
    )


class _Profiler:
    def __init__(self, chain: CampaignChain, subject: Subject, question: Question) -> None:
        self._chain, self._subject, self._question = chain, subject, question
        self._memories, self._settings = _memories(chain, question)
        self._end = question.began + question.seconds - _SECONDS_FOR_THE_REPORT
        pilot = run_pilot(chain, subject, question.seconds, _LEAST_RUNS, leave_a_core=False)
        self._trials = Trials(chain, subject, pilot, self._end)

    def _profile(self, inventory: Inventory, search: Search) -> PageProfile:
        (objects, others), memories, room = search.results(), self._memories, self._question.room
        if not objects or isnan(search.time):
            raise _nothing_to_measure(self._subject, [*others, *inventory.unmeasured])
        if isinstance(room, Fraction):
            total = sum(each.used for each in objects)
            room = min(ceil(room * total / memories.unit) * memories.unit, memories.capacity)
            room = sum(each.cost() for each in objects) if self._question.room == 1 else room
        always = self._chain.connected.target.run(f"grep -qF '[always]' {TRANSPARENT}/enabled")
        return PageProfile(
            format=PAGES_FORMAT,
            emulated=self._chain.machine.emulated,
            platform=self._chain.connected.platform.name,
            name=self._subject.campaign.name,
            subject=self._subject.title,
            huge_unasked=always.status == 0,
            fast=memories.fast,
            slow=memories.slow,
            unit=memories.unit,
            room=min(room, memories.capacity),
            time=search.time,
            run=self._trials.run,
            home=os.path.relpath(self._subject.source.parent.resolve(), self._chain.folder.resolve()),
            programs=inventory.programs,
            seen=inventory.seen,
            objects=tuple(objects),
            unmeasured=(*others, *inventory.unmeasured),
        )

    def _write(self, name: str, profile: PageProfile, pieces: Sequence[Piece], spare: int = 0) -> str:
        task = table_to_apply(profile, dict.fromkeys(pieces, profile.fast), profile.slow, spare)
        head = {"emulated": profile.emulated, "memories": self._settings}
        return self._trials.write(self._chain.folder / name, task, head)

    def _confirm(self, profile: PageProfile, placed: str, out: Path) -> Confirmation:
        placements = {NONE: self._write("trials/none.json", profile, []), PLACED: placed}
        if sum(each.cost() for each in profile.objects) <= self._memories.capacity:
            everything = [whole(profile.objects, owner) for owner in range(len(profile.objects))]
            placements[ALL] = self._write("trials/all.json", profile, everything)
        rounds = min(max(self._trials.visits_before(self._end) // len(placements), 2), _CONFIRMING_ROUNDS)
        self._chain.display.say("Timing the placement on fresh runs.")
        measured = self._trials.measure("placed", placements, 2 if profile.emulated else rounds)
        for case in measured.failures.keys() & {NONE, PLACED}:
            raise RunError(f'it failed under the placement "{case}": {measured.failures[case]}')
        figure = {"x": "case", "relative_to": {"case": NONE}}
        head = {"title": f"{profile.subject}, as placed", **self._subject.platforms_from(out.parent)}
        campaign = {**head, **measured.campaign, "figure": [figure]}
        write_campaign(out, campaign, self._chain.display.say, *([EMULATED] if profile.emulated else []))
        times, saved = measured.times, {}
        for case in placements:
            (timings := Timings()).add(times[NONE], times[case])
            saved[case] = timings.saved()
        share = share_of_gain(times[NONE], times[PLACED], times[ALL]) if ALL in times else Ratio(nan)
        return Confirmation(saved[PLACED], saved.get(ALL, Ratio(nan)), share, measured.warnings)

    def _keep_library(self) -> Path | None:
        if not (built := self._trials.library):
            return None
        with replacing_ours(kept := self._chain.folder / built.name) as partial:
            shutil.copy(built, partial)
        return kept

    def run(self, out: Path) -> Outcome:
        chain, trials, machine = self._chain, self._trials, self._chain.machine
        chain.display.say(f"Listing the objects of {self._subject.title}.")
        inventory = take_inventory(trials.survey(), trials.binary, self._memories.unit, machine.page_size)
        if not inventory.objects:
            raise _nothing_to_measure(self._subject, inventory.unmeasured)
        search = Search(trials, inventory, self._memories, chain.display.say, emulated=machine.emulated)
        usual, least = (trials.seconds_for(3 * rounds) for rounds in (_CONFIRMING_ROUNDS, LEAST_ROUNDS))
        search.run(self._end - max(least, min(usual, _SHARE_FOR_CONFIRMING * self._question.seconds)))
        profile = self._profile(inventory, search)
        choice = list(chosen(profile))
        with replacing_ours(chain.folder / PAGES_FILE) as partial:
            partial.write_text(profile.text(), "utf-8")
        library, spare = self._keep_library(), profile.room - sum(each.cost for each in choice)
        placed = self._write(PLACEMENT_FILE, profile, [each.piece for each in choice], spare)
        if not choice:
            retire_campaign(out, chain.display.say)
            return Outcome(profile, choice, None, search.cut_short, chain.folder, library, None)
        confirmation = self._confirm(profile, placed, out)
        return Outcome(profile, choice, confirmation, search.cut_short, chain.folder, library, out)


def _need_a_program(subject: Subject) -> None:
    (case,) = subject.experiment.cases
    if not isinstance(case.settings.observed, ProgramActivity):
        raise InputError(
            "only a command or a task has objects",
            "Observe one of those.",
            case.document.locate(case.path(OBSERVED), key=True),
        )


def profile_subject(subject: Subject, question: Question, results: Path) -> tuple[Outcome, Path]:
    """The outcome, and its report."""
    _need_a_program(subject)
    out = subject.campaign_to_leave("pages")
    with subject.chain(results, out) as chain:
        for name in (PAGES_FILE, PLACEMENT_FILE, "report.html"):
            check_replaceable(chain.folder / name)
        outcome = _Profiler(chain, subject, question).run(out)
        return outcome, write_report(chain, outcome)
