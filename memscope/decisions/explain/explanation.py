"""All of `explain`, from the pilot to the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from memscope.decisions.explain import words
from memscope.decisions.explain.answer import Answer, answer_of
from memscope.decisions.explain.campaign import campaign_of
from memscope.decisions.explain.data import answer_json, junit_cases
from memscope.decisions.explain.inquiry import LEAST_VISITS, Inquiry
from memscope.decisions.explain.neighbours import Neighbours, real_neighbour
from memscope.decisions.explain.page import write_report
from memscope.decisions.explain.sampler import Sampler
from memscope.decisions.listing import Listing
from memscope.decisions.pilot import Pilot, check_time, run_pilot
from memscope.decisions.subject import Subject
from memscope.decisions.written import write_campaign
from memscope.errors import InputError, UnsupportedError
from memscope.inputs.units import format_time
from memscope.report.junit import Case
from memscope.report.labels import counted
from memscope.workflow.chain import CampaignChain, Keys

# In seconds: the report, and the start and the end of Python.
_RESERVE = 3
_USUAL_LIMIT = 1.1


@dataclass(frozen=True)
class Question:
    began: float
    """On the monotonic clock."""
    seconds: float
    slowdown: float | None
    """The one that matters, if the user has named it. That makes the answer a gate."""
    beside: Sequence[str]
    surroundings: Keys
    """The keys that say where those commands run."""


@dataclass(frozen=True)
class Explanation:
    answer: Answer
    sentences: Sequence[str]
    listings: Sequence[Listing]
    threads: int
    campaign: Path
    report: Path
    status: int
    cases: Sequence[Case]

    def as_json(self) -> dict[str, object]:
        files = {"campaign": str(self.campaign), "report": str(self.report)}
        return answer_json(self.answer) | {"cpus": self.threads, "says": " ".join(self.sentences), **files}


def _neighbours(chain: CampaignChain, pilot: Pilot, question: Question) -> Neighbours:
    neighbours = Neighbours(chain, pilot.victim, runs_here=chain.connected.platform.is_local)
    if not neighbours.all:
        raise UnsupportedError(
            f"no neighbour can run beside it: {next(iter(neighbours.untested.values()))}",
            "Give it fewer CPUs with --threads, or use a machine with more.",
        )
    for number, line in enumerate(question.beside, 1):
        if cause := neighbours.add(real_neighbour(number, line, question.surroundings)):
            raise InputError(f"--beside: {cause}", "Give a line for the shell, in quotes.")
    return neighbours


def explain_subject(subject: Subject, question: Question, results: Path) -> Explanation:
    out = subject.campaign_to_leave("explain")
    with subject.chain(results, out) as chain:
        emulated, say = chain.machine.emulated, chain.display.say
        pilot = run_pilot(chain, subject, question.seconds, LEAST_VISITS)
        neighbours, threads = _neighbours(chain, pilot, question), len(pilot.victim.taken)
        end = question.began + question.seconds - _RESERVE
        sampler = Sampler(chain, pilot, subject.experiment.cases[0].settings, end)
        check_time(subject, sampler.visit_seconds, LEAST_VISITS, question.seconds, "round")
        if pilot.is_whole_run:
            say(f"A run takes about {format_time(1e9 * pilot.seconds)}, and gets {counted(threads, 'CPU')}.")
        weighing, state = Inquiry(sampler, neighbours, question.slowdown or _USUAL_LIMIT, say).run(
            once=emulated
        )
        answer = answer_of(weighing, sampler.headings.get(state, ""), emulated=emulated)
        sentences = words.sentences(answer, subject.title)
        listings = [*words.curves(answer), words.channel_table(answer)]
        text = write_campaign(out, campaign_of(answer, neighbours, sampler, subject.title), say)
        report = write_report(chain, answer, subject.title, sentences, listings[-1:], text)
    status = answer.status if question.slowdown else 0
    cases = junit_cases(answer, f"explain {subject.campaign.name}")
    return Explanation(answer, sentences, listings, threads, out, report, status, cases)
