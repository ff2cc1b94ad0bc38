"""`memscope completion`: the script by which a shell completes memscope's commands."""

from typing import Annotated, Literal

from cyclopts import Parameter

_ENDINGS = {
    "bash": "# Where memscope offers nothing, as for a program's own arguments, offer files.\n"
    "compopt -o default memscope",
    "zsh": "# So that this script can be sourced.\ncompdef _cyclopts_memscope memscope",
    "fish": "",
}


def completion(
    shell: Annotated[Literal["bash", "zsh", "fish"], Parameter(help="The shell that is to read it.")], /
) -> None:
    from memscope.cli.main import app

    print(app.generate_completion(shell=shell))
    print(_ENDINGS[shell])
