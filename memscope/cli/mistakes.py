"""A command line that cannot be parsed, as a cause and a remedy."""

import shutil
from collections.abc import Sequence

from cyclopts import App, CycloptsError, MissingArgumentError, UnknownCommandError, UnusedCliTokensError

from memscope.cli.options import TAKE_A_COMMAND
from memscope.cli.subject import missing_dashes
from memscope.errors import InputError, suggest
from memscope.machine.platform import shipped_platforms


def mistake(app: App, arguments: Sequence[str], error: CycloptsError) -> InputError:
    """`arguments` are as they were typed."""
    path = list(app.parse_commands(arguments)[0])
    command = " ".join(["memscope", *path])
    see_help = f"`{command} --help` says what it takes."
    if isinstance(error, UnknownCommandError) and error.unused_tokens:
        word = error.unused_tokens[0]
        return InputError(f'{command} has no command "{word}"', f"{_nearest(app, path, word)}\n{see_help}")
    if start := _start_of_a_program(app, arguments):
        return missing_dashes(arguments[:start], arguments[start:])
    if isinstance(error, UnusedCliTokensError) and error.unused_tokens:
        word = error.unused_tokens[0]
        remedy = "Quote a value that has a space, and repeat an option for each of its values."
        if (
            _parses(app, [*path, *_as_a_platform(arguments[len(path) :], word)])
            and word in shipped_platforms()
        ):
            remedy = f"Write --platform {word}."
        return InputError(f'{command} has no use for "{word}"', f"{remedy}\n{see_help}")
    if isinstance(error, MissingArgumentError) and error.argument:
        name = error.keyword or error.argument.name
        lack = f"{name} needs a value" if error.keyword else f"{command} needs {name}"
        return InputError(lack, f"{name}: {error.argument.parameter.help}\n{see_help}")
    return InputError(str(error), see_help)


def _commands(app: App) -> list[str]:
    return [name for name in app if not name.startswith("-")]


def _nearest(app: App, path: Sequence[str], word: str) -> str:
    """People leave out the first word of `campaign run` or `platform doctor`."""
    if path:
        return suggest(word, _commands(app[path[0]]))
    whole = [f"`memscope {name} {word}`" for name in _commands(app) if word in _commands(app[name])]
    return f"Did you mean {' or '.join(whole)}?" if whole else suggest(word, _commands(app))


def _parses(app: App, arguments: Sequence[str]) -> bool:
    try:
        app.parse_args(arguments, print_error=False, exit_on_error=False)
    except CycloptsError:
        return False
    return True


def _as_a_platform(arguments: Sequence[str], word: str) -> list[str]:
    return [f"--platform={word}" if each == word else each for each in arguments]


def _start_of_a_program(app: App, arguments: Sequence[str]) -> int | None:
    """Where a `--` is missing: before the first word that is a program, and no option's value."""
    if arguments[0] not in TAKE_A_COMMAND or "--" in arguments:
        return None
    for start, word in enumerate(arguments[1:], 1):
        if shutil.which(word) and _parses(app, arguments[:start]):
            return start
    return None
