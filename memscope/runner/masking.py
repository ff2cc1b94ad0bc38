"""Keeps a target's secrets out of the records: environment, kernel arguments, descriptor's commands."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

from memscope.activities.users_program import UsersProgram
from memscope.campaign.extract import PLAIN_NUMBER, figure_in
from memscope.errors import BadValueError
from memscope.machine.arguments import other_arguments, without_other_arguments
from memscope.machine.platform import Platform
from memscope.planner.plan import Plan
from memscope.results.sharing import shown_command, without_ready_text
from memscope.targets.survey import shell_of
from memscope.targets.target import Target

MASK = "***"
_SHORTEST_VALUE = 8
_SHORTEST_PASSED = 4
"""Of a value that a campaign passes on by name, which is taken for a secret whatever it looks like."""
_SHORTEST_PIECE = 12
"""A part of a value is masked from this length on. Shorter ones are too often ordinary words."""
_SHORTEST_AT_A_CUT = 3
_ORDINARY = re.compile(
    r"(LD_LIBRARY_|MAN|PYTHON)?PATH|HOME|(OLD)?PWD|SHELL|USER(NAME)?|LOGNAME|HOSTNAME|MAIL|TMPDIR|(COLOR)?TERM"
    r"|LANG(UAGE)?|LC_(ALL|CTYPE|NUMERIC|TIME|MESSAGES)|TZ|EDITOR|VIRTUAL_ENV|SUDO_(USER|HOME)|XDG_[A-Z_]+|_"
)
_IN_A_NUMBER = "0123456789."
_OUTPUT_FOLLOWS = re.compile(r"((?:Its output|, which) ends:\n)")
_GAP = "\n[...]\n"
"""Stands where the agent has left the middle of a long output out."""
_Span = tuple[int, int]


def _spellings(value: str) -> set[str]:
    """The value as it is, and as shells trace it and JSON quotes it."""
    as_c = "".join(
        repr(chr(byte))[1:-1] if 32 <= byte < 127 or byte in b"\n\r\t" else f"\\{byte:03o}"
        for byte in value.encode(errors="surrogateescape")
    )
    return {
        value,
        value.encode(errors="surrogateescape").decode(errors="replace"),
        value.replace("'", "'\\''"),
        re.sub("'+", lambda quotes: f"'\"{quotes[0]}\"'", value),
        re.sub(r'["$`\\]', r"\\\g<0>", value),
        as_c.replace("'", "\\'"),
        json.dumps(value)[1:-1],
    }


def _pieces(text: str) -> Iterator[str]:
    return (text[start : start + _SHORTEST_PIECE] for start in range(len(text) - _SHORTEST_PIECE + 1))


def _parts(values: Iterable[str], shortest: int) -> set[str]:
    """Each value, and each of its lines."""
    return {
        part for value in values for part in (value, *value.splitlines()) if len(part.strip()) >= shortest
    }


class Secrets:
    def __init__(
        self, values: Iterable[str], ordinary: Sequence[str] = (), passed: Iterable[str] = ()
    ) -> None:
        """What also stands in one of the `ordinary` values, such as a home folder's name, is no secret.

        That does not hold of the `passed` values, which are masked even if they are short, or numbers.
        """
        self._passed = _parts(passed, _SHORTEST_PASSED)
        parts = {
            part for part in _parts(values, _SHORTEST_VALUE) if not any(part in each for each in ordinary)
        }
        self._values = {spelling for part in parts | self._passed for spelling in _spellings(part)}
        self._pieces = {piece for value in self._values for piece in _pieces(value)}
        self._pieces -= {piece for value in ordinary for piece in _pieces(value)}

    def _found(self, text: str) -> Iterator[_Span]:
        for value in self._values:
            start = text.find(value)
            while start >= 0:
                yield start, start + len(value)
                start = text.find(value, start + len(value))
        for start, piece in enumerate(_pieces(text)):
            if piece in self._pieces:
                yield start, start + _SHORTEST_PIECE
        for cut in re.finditer(re.escape(_GAP), text):
            for length in range(_SHORTEST_AT_A_CUT, _SHORTEST_PIECE):
                before, after = text[: cut.start()][-length:], text[cut.end() : cut.end() + length]
                if len(before) == length and any(value.startswith(before) for value in self._values):
                    yield cut.start() - length, cut.start()
                if len(after) == length and any(value.endswith(after) for value in self._values):
                    yield cut.end(), cut.end() + length

    def _spans(self, text: str) -> list[_Span]:
        """In order, and apart. Numbers stay, since a pattern that is added later may want them."""
        spans: list[_Span] = []
        for start, end in sorted(self._found(text)):
            if spans and start <= spans[-1][1]:
                spans[-1] = spans[-1][0], max(end, spans[-1][1])
            else:
                spans.append((start, end))
        spans = [_around_numbers(text, *span) for span in spans]
        return [(start, end) for start, end in spans if start < end and not self._is_plain(text[start:end])]

    def _is_plain(self, text: str) -> bool:
        return bool(PLAIN_NUMBER.fullmatch(text)) and not any(value in text for value in self._passed)

    def mask(self, text: str, patterns: Sequence[str] = ()) -> str:
        """Each of the patterns extracts the same number from the result as from the text."""
        spans = self._spans(text)
        if not spans:
            return text
        wanted = extracted(text, patterns)
        return _masked(text, spans, lambda masked: extracted(masked, patterns) == wanted)

    def mask_tail(self, text: str) -> str:
        """Of an output whose beginning is cut off."""
        return self.mask(_GAP + text).removeprefix(_GAP)


def _around_numbers(text: str, start: int, end: int) -> _Span:
    """The span, less any number that reaches out of it: a part of that would read as another number."""
    if re.match(r"[0-9]|\.[0-9]", text[end : end + 2]):
        end = start + len(text[start:end].rstrip(_IN_A_NUMBER))
    if re.search(r"[0-9]\.?\Z", text[max(0, start - 2) : start]):
        start = end - len(text[start:end].lstrip(_IN_A_NUMBER))
    return start, end


def _figure(text: str, pattern: str) -> str | None:
    try:
        return figure_in(text, pattern)
    except BadValueError:
        return None


def extracted(text: str, patterns: Sequence[str]) -> list[str | None]:
    return [_figure(text, pattern) for pattern in patterns]


def _masked(text: str, spans: Sequence[_Span], is_usable: Callable[[str], bool]) -> str:
    """Masks all the spans. One that a pattern needs is found by halving, and loses as much as it can."""
    starts, ends = [0, *(end for _, end in spans)], [*(start for start, _ in spans), len(text)]
    whole = MASK.join(text[start:end] for start, end in zip(starts, ends, strict=True))
    if is_usable(whole):
        return whole
    if len(spans) > 1:
        # The later half comes first, so that the places of the earlier one still hold.
        middle = len(spans) // 2
        return _masked(_masked(text, spans[middle:], is_usable), spans[:middle], is_usable)
    for place in range(*spans[0]):
        # A pattern may want a letter or a digit there.
        trials = (text[:place] + filler + text[place + 1 :] for filler in "*xaA0")
        text = next(filter(is_usable, trials), text)
    return text


def descriptor_secrets(platform: Platform, others: Sequence[str] = ()) -> list[str]:
    """Its commands and `others`, and the parts of them that an output may repeat."""
    descriptor = platform.descriptor
    texts = [descriptor.setup, descriptor.teardown, descriptor.power.cycle if descriptor.power else None]
    texts += [descriptor.connect.shell if descriptor.connect else None, *others]
    texts += [text for each in descriptor.devices.values() if each for text in (each.command, each.ready)]
    texts += [each.append for each in descriptor.guests.values() if each]
    commands = [text for text in texts if text]
    # `set -x` shows a command without the quotes that it does not need.
    commands += [re.sub("['\"]", "", text) for text in commands]
    return commands + with_their_values(word for text in commands for word in text.split() if "=" in word)


def with_their_values(words: Iterable[str]) -> list[str]:
    """Each word, and what follows its `=`."""
    return [part.strip("'\"") for word in words for part in (word, word.partition("=")[2])]


def _passed_values(plan: Plan) -> list[str]:
    programs = (group.program for group in plan.groups if isinstance(group.program, UsersProgram))
    names = {name for program in programs for name in program.env.passed}
    return [os.environ[name] for name in names if not _ORDINARY.fullmatch(name)]


class Masking:
    """Masks the records of one plan."""

    def __init__(self, plan: Plan, in_output: Secrets, in_log: Secrets) -> None:
        self._machine, self._in_output, self._in_log = plan.machine, in_output, in_log
        self._patterns: dict[int, dict[str, None]] = {}
        for cell in (cell for experiment in plan.experiments for cell in experiment.cells):
            for _, extract in cell.interpretation.extract:
                self._patterns.setdefault(cell.point, {})[extract.pattern] = None

    @classmethod
    def on(cls, target: Target, platform: Platform, plan: Plan) -> Self:
        """Reads the environment of the login, and root's if the programs may run under sudo."""
        as_agent, script = shell_of(target, platform), "cat /proc/self/environ"
        arguments = with_their_values(other_arguments(as_agent("cat /proc/cmdline").decode(errors="replace")))
        variables = []
        if any(group.program for group in plan.groups):
            environment = (target.run(script).stdout + as_agent(script)).decode(errors="replace")
            variables = [entry.partition("=") for entry in environment.split("\0")]
        ordinary = [value for name, _, value in variables if _ORDINARY.fullmatch(name)]
        values = [*(value for _, _, value in variables), *descriptor_secrets(platform), *arguments]
        passed = _passed_values(plan)
        return cls(plan, Secrets(values, ordinary, passed), Secrets(arguments, passed=passed))

    def record(self, point: int, fields: Mapping[str, Any]) -> dict[str, Any]:
        """The fields of a visit, a failure or a crash of this point, as they may be stored."""
        masked = dict(fields)
        masked["log"] = [self._in_log.mask(without_other_arguments(line)) for line in fields.get("log", ())]
        if "error" in fields:
            masked["error"] = self._error(fields["error"])
        if "programs" in fields:
            patterns = list(self._patterns.get(point, ()))
            masked["programs"] = [self._program(program, patterns) for program in fields["programs"]]
        return masked

    def _error(self, error: str) -> str:
        cause, *rest = _OUTPUT_FOLLOWS.split(without_ready_text(error), maxsplit=1)
        follows, output = rest or ("", "")
        return self._in_output.mask(cause) + follows + self._in_output.mask_tail(output)

    def _program(self, program: Mapping[str, Any], patterns: Sequence[str]) -> dict[str, Any]:
        masked = {**program, "what": shown_command(program["what"], self._machine)}
        if "output" in program:
            masked["output"] = self._in_output.mask(program["output"])
        if "runs" in program:
            masked["runs"] = [
                {**run, "output": self._in_output.mask(run["output"], patterns)} if "output" in run else run
                for run in program["runs"]
            ]
        return masked
