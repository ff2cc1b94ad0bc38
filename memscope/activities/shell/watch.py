"""Makes a command line report the failures that a shell hides: within a pipeline, and in the background.

`pipefail` would not do. It takes a broken pipe for a failure, which also hides a real one before it; it
changes what `&&` and `if` do; and Debian 12's dash lacks it. So each such command runs in a subshell that
appends its status to a file, which templates/agent/hidden_failures.c reads. No status changes.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from memscope.activities.shell.syntax import Body, Chain, Pipeline, UnreadableError, parse

# memscope_watch leaves `$?` as it was. A writer that failed also tells whether its reader had gone.
_FUNCTIONS = (
    'memscope_watch() { set -- "$?" "$1"; trap "memscope_ended $2 \\$?" EXIT; return "$1"; }; '
    "memscope_ended() { case $2 in HARMLESS) return 0;; esac; "
    'if [ "$1" = writer ] && ! (echo) 2>/dev/null; then set -- unread "$2"; fi; '
    'echo "$1 $2" >>"$MEMSCOPE_FAILURES"; kill -s CHLD "$PPID"; }; '
)
# Success and SIGPIPE; SIGHUP, SIGINT, SIGKILL and SIGTERM.
_HARMLESS, _KILLED = "0|141", "|129|130|137|143"
# A line that needs more than POSIX runs only where /bin/sh is a larger shell, and those have pipefail.
_PIPEFAIL = "command set -o pipefail 2>/dev/null; "
_FAILS_AGAIN = re.compile(r"\b(exit|return|false)\b")
_LOOP = re.compile(r"(for|while|until)\b")
_WAIT = r"\bwait\b[^;&|\n]*"
_KEPT_ID = r"""\b(\w+)=(?:"[^"]*)?\$\{?!"""


def kills(line: str) -> bool:
    """Whether the line ends processes itself, so that such an end is no failure."""
    return bool(re.search(r"\b(kill|pkill|killall)\b", line))


def watched(line: str, *, redirects_both: bool) -> str:
    """The line for `/bin/sh -c`. One that can hide nothing stays as it is."""
    try:
        body = parse(line, redirects_both=redirects_both)
    except UnreadableError:
        return _PIPEFAIL + line if re.search(r"(?<!\|)\|(?!\|)", line) else line
    spans = list(_Finder(line).in_body(body, reported=True))
    if not spans:
        return line
    # An outer span comes before those within it, and the sort keeps that order.
    insertions = [(span.end, " ) )") for span in spans]
    insertions += [(span.start, f" ( memscope_watch {span.kind} && :; ( ") for span in spans]
    pieces, at = [_FUNCTIONS.replace("HARMLESS", _HARMLESS + _KILLED if kills(line) else _HARMLESS)], 0
    for place, text in sorted(insertions, key=lambda insertion: insertion[0]):
        pieces += [line[at:place], text]
        at = place
    return "".join([*pieces, line[at:]])


def _minds_its_jobs(line: str) -> bool:
    """Whether it needs a background program's own process id, or deals with that one's failure itself."""
    excuses_a_wait = any(re.findall(rf"{_WAIT}(\|\|)?", line))
    kills_a_job = any(re.findall(r"\bkill\b[^;&|\n%]*(%)?", line))
    if excuses_a_wait or kills_a_job or re.search(r"\bjobs\b", line):
        return True
    # An id that is only kept in a variable and waited for may as well be that of our subshell.
    read = re.findall(r"\$\{?(!|\w+)", re.sub(f"{_WAIT}|{_KEPT_ID}", "", line))
    return not {"!", *re.findall(_KEPT_ID, line)}.isdisjoint(read)


class _Span(NamedTuple):
    start: int
    end: int
    kind: str


class _Finder:
    def __init__(self, line: str) -> None:
        self._line = line
        self._minds_its_jobs = _minds_its_jobs(line)
        self._reads_statuses = "$?" in line

    def in_body(self, body: Body, *, reported: bool) -> Iterator[_Span]:
        """`reported` is whether the body's own status reaches someone: memscope, or a function's caller."""
        if body.use == "condition":
            return
        for chain in body.chains:
            seen = (reported or body.use == "function") and chain is body.chains[-1]
            if chain.in_background and not self._minds_its_jobs:
                yield _Span(chain.start, chain.end, "background")
            for pipeline in chain.pipelines[self._excused(chain) :]:
                if not pipeline.negated:
                    yield from self._in_pipeline(
                        pipeline, reported=seen or chain.in_background or bool(pipeline.followed_by)
                    )

    def _excused(self, chain: Chain) -> int:
        """How many of its pipelines come before a `|| true`, or another alternative that cannot fail."""
        excused = 0
        for count, (before, after) in enumerate(pairwise(chain.pipelines), 1):
            alternative = self._line[after.stages[0].start : after.stages[-1].end]
            if before.followed_by == "||" and not _FAILS_AGAIN.search(alternative):
                excused = count
        return excused

    def _in_pipeline(self, pipeline: Pipeline, *, reported: bool) -> Iterator[_Span]:
        *writers, last = pipeline.stages
        for stage in writers:
            yield _Span(stage.start, stage.end, "writer")
        if writers and not reported and not self._reads_statuses:
            yield _Span(last.start, last.end, "reader")
        for stage in pipeline.stages:
            # A loop keeps only the status of its last turn, and a simple command none of its `$(…)`.
            passes_on = not stage.words and not _LOOP.match(self._line, stage.start)
            for body in stage.bodies:
                yield from self.in_body(body, reported=reported and passes_on)
