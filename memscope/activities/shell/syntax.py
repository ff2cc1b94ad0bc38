"""Finds the lists, pipelines and commands of a line for a POSIX shell, and where each begins and ends."""

import re
from dataclasses import dataclass, field
from typing import Literal

_BLANKS = re.compile(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
_ENDS_A_WORD = " \t\n;&|<>()"
_BOUNDARY = r"(?=[ \t\n;&|<>()]|\Z)"
_ENDS_A_BODY = re.compile(r"\Z|\)|;;|(?:then|elif|else|fi|do|done|esac|\})" + _BOUNDARY)
_REDIRECTION = re.compile(r"[0-9]*(<<-|<<<|<<|>>|<&|>&|<>|>\||<|>)")
_BOTH_OUTPUTS = re.compile(r"&>>?")
_FUNCTION = re.compile(r"[\w.-]+[ \t]*\([ \t]*\)")
_NOT_POSIX = re.compile(r"(?:\[\[|function|select|coproc)" + _BOUNDARY + r"|time[ \t]+[{(]")

Use = Literal["steps", "condition", "function"]


class UnreadableError(Exception):
    """The line is malformed, or needs more than POSIX."""


@dataclass
class Command:
    start: int
    end: int = 0
    words: list[str] = field(default_factory=list)
    """Of a simple command, as they are written, without its redirections."""
    bodies: list["Body"] = field(default_factory=list)
    """Those of a compound command, and of `$(…)` in any word."""


@dataclass
class Pipeline:
    stages: list[Command]
    negated: bool
    followed_by: str = ""
    """`&&`, `||`, or nothing."""


@dataclass
class Chain:
    """Pipelines with `&&` and `||` between them."""

    start: int
    pipelines: list[Pipeline]
    in_background: bool = False

    @property
    def end(self) -> int:
        return self.pipelines[-1].stages[-1].end


@dataclass
class Body:
    chains: list[Chain]
    use: Use


def parse(line: str, *, redirects_both: bool) -> Body:
    """`redirects_both` is whether the shell takes `&>` for a redirection, as bash does and dash does not."""
    try:
        return _Parser(line, 0, redirects_both).whole()
    except RecursionError:
        raise UnreadableError from None


class _Parser:
    def __init__(self, text: str, at: int, redirects_both: bool) -> None:
        self._text, self._at, self._redirects_both = text, at, redirects_both
        self._end = at
        """Of the last word or operator."""
        self._documents: list[tuple[str, bool]] = []
        """Here-documents that begin after this line: each one's last line, and whether tabs may indent it."""

    def whole(self) -> Body:
        body = self._body("steps")
        if self._at < len(self._text):
            raise UnreadableError
        return body

    def _sees(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        blanks = _BLANKS.match(self._text, self._at)
        self._at = blanks.end() if blanks else self._at
        return pattern.match(self._text, self._at)

    def _take(self, pattern: str | re.Pattern[str]) -> str:
        found = self._sees(re.compile(pattern))
        if not found:
            return ""
        self._at = self._end = found.end()
        return found[0]

    def _keyword(self, word: str) -> str:
        return self._take(f"(?:{word}){_BOUNDARY}")

    def _expect(self, taken: str) -> None:
        if not taken:
            raise UnreadableError

    def _newlines(self) -> None:
        while self._sees(re.compile("\n")):
            self._at += 1
            for last_line, indented in self._documents:
                indent = "\t*" if indented else ""
                ending = re.compile(f"^{indent}{re.escape(last_line)}$\n?", re.MULTILINE)
                found = ending.search(self._text, self._at)
                self._at = found.end() if found else len(self._text)
            self._documents = []

    def _body(self, use: Use) -> Body:
        chains = []
        self._newlines()
        while not self._sees(_ENDS_A_BODY):
            chains.append(self._chain())
            chains[-1].in_background = self._take("&|;(?!;)") == "&"
            self._newlines()
        return Body(chains, use)

    def _chain(self) -> Chain:
        chain = Chain(self._at, [self._pipeline()])
        while operator := self._take(r"&&|\|\|"):
            chain.pipelines[-1].followed_by = operator
            self._newlines()
            chain.pipelines.append(self._pipeline())
        return chain

    def _pipeline(self) -> Pipeline:
        negated = bool(self._keyword("!"))
        stages = [self._command()]
        while self._take(r"\|(?!\|)"):
            self._newlines()
            stages.append(self._command())
        return Pipeline(stages, negated)

    def _command(self) -> Command:
        if self._sees(_NOT_POSIX):
            raise UnreadableError
        command = Command(self._at)
        if self._take(_FUNCTION):
            self._newlines()
            inner = self._command()
            command.bodies.append(Body([Chain(inner.start, [Pipeline([inner], negated=False)])], "function"))
        elif self._compound(command):
            while self._redirection(command):
                pass
        else:
            self._simple(command)
        command.end = self._end
        return command

    def _simple(self, command: Command) -> None:
        while True:
            if self._redirection(command):
                continue
            word = self._word(command)
            if not word:
                break
            command.words.append(word)
        if self._end <= command.start or self._sees(re.compile(r"\(")):
            raise UnreadableError

    def _redirection(self, command: Command) -> bool:
        operator = self._take(_REDIRECTION).lstrip("0123456789")
        if not operator and self._redirects_both:
            operator = self._take(_BOTH_OUTPUTS)
        if not operator:
            return False
        target = self._word(command)
        self._expect(target)
        if operator in ("<<", "<<-"):
            self._documents.append((re.sub(r"""['"\\]""", "", target), operator == "<<-"))
        return True

    def _compound(self, command: Command) -> bool:
        bodies = command.bodies
        if self._take(r"\("):
            bodies.append(self._body("steps"))
            self._expect(self._take(r"\)"))
        elif self._keyword(r"\{"):
            bodies.append(self._body("steps"))
            self._expect(self._keyword(r"\}"))
        elif self._keyword("if"):
            self._branches(command)
        elif self._keyword("while|until"):
            bodies.append(self._body("condition"))
            self._loop(command)
        elif self._keyword("for"):
            self._expect(self._word(command))
            self._newlines()
            if self._keyword("in"):
                while self._word(command):
                    pass
            self._take(";")
            self._newlines()
            self._loop(command)
        elif self._keyword("case"):
            self._cases(command)
        else:
            return False
        return True

    def _branches(self, command: Command) -> None:
        while True:
            command.bodies.append(self._body("condition"))
            self._expect(self._keyword("then"))
            command.bodies.append(self._body("steps"))
            if not self._keyword("elif"):
                break
        if self._keyword("else"):
            command.bodies.append(self._body("steps"))
        self._expect(self._keyword("fi"))

    def _loop(self, command: Command) -> None:
        self._expect(self._keyword("do"))
        command.bodies.append(self._body("steps"))
        self._expect(self._keyword("done"))

    def _cases(self, command: Command) -> None:
        self._expect(self._word(command))
        self._newlines()
        self._expect(self._keyword("in"))
        self._newlines()
        while not self._keyword("esac"):
            self._take(r"\(")
            self._expect(self._word(command))
            while self._take(r"\|"):
                self._expect(self._word(command))
            self._expect(self._take(r"\)"))
            command.bodies.append(self._body("steps"))
            self._take(";;")
            self._newlines()

    def _word(self, command: Command) -> str:
        """Empty if an operator or the end comes next."""
        self._sees(_BLANKS)
        start = self._at
        while self._at < len(self._text) and self._text[self._at] not in _ENDS_A_WORD:
            self._piece(command, quoted=False)
        if self._at > start:
            self._end = self._at
        return self._text[start : self._at]

    def _pieces_until(self, closing: str, command: Command, *, quoted: bool) -> None:
        while not self._text.startswith(closing, self._at):
            if self._at >= len(self._text):
                raise UnreadableError
            if closing.startswith(")") and self._text[self._at] == "(":
                self._at += 1
                self._pieces_until(")", command, quoted=quoted)
            else:
                self._piece(command, quoted=quoted)
        self._at += len(closing)

    def _piece(self, command: Command, *, quoted: bool) -> None:
        """Passes one character of a word, or all that it opens."""
        opening = re.compile(r"\$\(\(|\$[({]|\\.|.", re.DOTALL).match(self._text, self._at)
        assert opening
        self._at = opening.end()
        if opening[0] == "'" and not quoted:
            self._at = self._closed_by("[^']*'")
        elif opening[0] == '"':
            self._pieces_until('"', command, quoted=True)
        elif opening[0] == "${":
            self._pieces_until("}", command, quoted=quoted)
        elif opening[0] == "$((":
            self._pieces_until("))", command, quoted=True)
        elif opening[0] == "$(":
            outer, self._documents = self._documents, []
            command.bodies.append(self._body("steps"))
            self._expect(self._take(r"\)"))
            self._documents = outer
        elif opening[0] == "`":
            self._backquotes(command)

    def _backquotes(self, command: Command) -> None:
        start, self._at = self._at, self._closed_by(r"(?s:\\.|[^\\`])*`")
        # The shell removes these backslashes before it reads what is inside, which changes the quoting.
        if not re.search(r'\\[`"\\]', self._text[start : self._at]):
            command.bodies.append(_Parser(self._text[: self._at - 1], start, self._redirects_both).whole())

    def _closed_by(self, pattern: str) -> int:
        found = re.compile(pattern).match(self._text, self._at)
        if not found:
            raise UnreadableError
        return found.end()
