"""`memscope completion`: the script by which a shell completes memscope's commands."""

from typing import Annotated, Literal

from cyclopts import Parameter


def completion(
    shell: Annotated[Literal["bash", "zsh", "fish"], Parameter(help="The shell that is to read it.")], /
) -> None:
    from memscope.cli.main import app

    print(app.generate_completion(shell=shell))
    if shell == "bash":
        print("# Where memscope offers nothing, as for a program's own arguments, offer files.")
        print("compopt -o default memscope")
