"""All of `explain`, from the pilot to the report."""

import shlex
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from memscope.decisions.explain import words
from memscope.decisions.explain.answer import Answer, answer_of
from memscope.decisions.explain.attribution import Weighing
from memscope.decisions.explain.campaign import CURE, campaign_of, cured_cases
from memscope.decisions.explain.cure import Cure, Curing
from memscope.decisions.explain.cure_words import (
    cure_case,
    cure_commands,
    cure_json,
    cure_sentences,
    cure_table,
)
from memscope.decisions.explain.data import answer_json, junit_cases
from memscope.decisions.explain.inquiry import LEAST_VISITS, Inquiry
from memscope.decisions.explain.neighbours import Neighbours
from memscope.decisions.explain.page import write_report
from memscope.decisions.explain.sampler import Sampler
from memscope.decisions.limit import USUAL_LIMIT
from memscope.decisions.listing import Listing
from memscope.decisions.pilot import check_time, run_pilot
from memscope.decisions.subject import Subject
from memscope.decisions.victim import Victim
from memscope.decisions.written import write_campaign
from memscope.errors import InputError, UnsupportedError
from memscope.inputs.units import format_time
from memscope.report.junit import Case
from memscope.report.labels import counted
from memscope.targets.target import Say
from memscope.workflow.chain import CampaignChain, Keys

# In seconds: the report, and the start and the end of Python.
_RESERVE = 3


@dataclass(frozen=True)
class Question:
    began: float
    """On the monotonic clock."""
    seconds: float
    slowdown: float | None
    """The one that matters, if the user has named it."""
    beside: Sequence[str]
    surroundings: Keys
    """The keys that say where those commands run."""
    cure: bool
    is_gate: bool
    """The exit status is to say whether a neighbour reaches the limit."""

    @property
    def end(self) -> float:
        """Of all measuring."""
        return self.began + self.seconds - _RESERVE


@dataclass(frozen=True)
class Explanation:
    sentences: Sequence[str]
    commands: Sequence[str]
    """Those that apply the cure."""
    listings: Sequence[Listing]
    campaign: Path
    report: Path
    fields: Mapping[str, object]
    """For `--json`."""
    cases: Sequence[Case]


def _neighbours(chain: CampaignChain, victim: Victim, question: Question) -> Neighbours:
    neighbours = Neighbours(chain, victim, runs_here=chain.connected.platform.is_local)
    if not neighbours.all:
        raise UnsupportedError(
            f"no neighbour can run beside it: {next(iter(neighbours.untested.values()))}",
            "Give it fewer CPUs with --threads, or use a machine with more.",
        )
    for number, line in enumerate(question.beside, 1):
        if cause := neighbours.add(neighbours.real(number, line, question.surroundings)):
            raise InputError(f"--beside: {cause}", "Give a line for the shell, in quotes.")
    return neighbours


def _cure(sampler: Sampler, weighing: Weighing, answer: Answer, question: Question, say: Say) -> Cure:
    """The target is the slowdown that was named, or else the deadline, or else the usual limit."""
    by_deadline = question.slowdown is None and answer.missed_alone[1]
    target = None if by_deadline else answer.limit
    if answer.emulated or answer.state:
        return Cure("unclear", target, "no setting can be judged on this machine as it was")
    sampler.end = question.end
    return Curing(sampler, weighing, target, say).run()


def _commands(chain: CampaignChain, cure: Cure, sampler: Sampler, out: Path) -> list[str]:
    if cure.found is None:
        return []
    options = chain.options
    flags = {
        name: f"--{name}={value}" for name in ("ssh", "engine", "label") if (value := getattr(options, name))
    }
    rerun = ["memscope", "campaign", "run", str(out), "--only", CURE, *flags.values()]
    platform = list(options.platforms or [chain.connected.platform.name])
    if options.ssh:
        platform.append(flags["ssh"])
    plan = chain.plan({"experiment": {CURE: sampler.experiment({CURE: cured_cases(cure)[CURE]}, 1)}})
    return cure_commands(cure, plan, shlex.join(rerun), shlex.join(platform))


def _inquire(chain: CampaignChain, subject: Subject, question: Question) -> tuple[Sampler, Weighing, Answer]:
    emulated, say = chain.machine.emulated, chain.display.say
    visits = LEAST_VISITS * (2 if question.cure else 1)
    pilot = run_pilot(chain, subject, question.seconds, visits)
    end = (time.monotonic() + question.end) / 2 if question.cure else question.end
    sampler = Sampler(chain, pilot, subject.experiment.cases[0].settings, end)
    neighbours = _neighbours(chain, replace(pilot.victim, keys=sampler.keys), question)
    check_time(subject, sampler.visit_seconds, visits, question.seconds, "round")
    if pilot.is_whole_run and not emulated:
        cpus = counted(len(pilot.victim.taken), "CPU")
        say(f"A run takes about {format_time(1e9 * pilot.seconds)}, and gets {cpus}.")
    weighing, state = Inquiry(sampler, neighbours, question.slowdown or USUAL_LIMIT, say).run(once=emulated)
    return sampler, weighing, answer_of(weighing, sampler.headings.get(state, ""), emulated=emulated)


def explain_subject(subject: Subject, question: Question, results: Path) -> Explanation:
    out, suite = subject.campaign_to_leave("explain"), f"explain {subject.campaign.name}"
    with subject.chain(results, out) as chain:
        sampler, weighing, answer = _inquire(chain, subject, question)
        sentences, tables = words.sentences(answer, subject.title), [words.channel_table(answer)]
        fields = answer_json(answer) | {"cpus": len(weighing.neighbours.victim.taken)}
        cases = junit_cases(answer, suite) if question.is_gate else []
        commands: list[str] = []
        cure = _cure(sampler, weighing, answer, question, chain.display.say) if question.cure else None
        if cure:
            commands, cases = _commands(chain, cure, sampler, out), [cure_case(cure, suite)]
            sentences += cure_sentences(cure)
            tables += cure_table(cure)
            fields["cure"] = cure_json(cure, commands)
        campaign = campaign_of(answer, weighing.neighbours, sampler, subject.title, cure)
        text = write_campaign(out, {**subject.platforms_from(out.parent), **campaign}, chain.display.say)
        report = write_report(chain, answer, subject.title, sentences, commands, tables, text)
    fields["conclusion"] = " ".join(sentences)
    return Explanation(sentences, commands, [*words.curves(answer), *tables], out, report, fields, cases)
