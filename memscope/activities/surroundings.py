"""What surrounds a user's program: its variables, the line that prepares it, and the sign that it is up."""

from typing import Annotated, Any, cast

from pydantic import Field, PlainValidator

from memscope.activities.environment import Environment, check_environment, parse_environment
from memscope.activities.readiness import Readiness, parse_readiness
from memscope.activities.shell.checks import Setting, check_command, parse_line, shell_line
from memscope.campaign.activity import UNSET, Activity
from memscope.campaign.experiment import OBSERVED, STRESS
from memscope.campaign.keys import Key
from memscope.campaign.sweep import Sweep
from memscope.errors import BadValueError
from memscope.planner.draft import Asked, Draft
from memscope.planner.lookup import HERE, Lookup


class SurroundedActivity(Activity):
    env: Annotated[
        Environment,
        PlainValidator(
            parse_environment, json_schema_input_type=str | list[str] | dict[str, str | int | bool]
        ),
    ] = Field(
        default_factory=Environment,
        description='"NAME=value" sets a variable, "NAME" passes on one of memscope\'s own, and "*" all.',
    )
    prepare: Annotated[Sweep, Key(parse_line, unset="none")] = Field(
        UNSET, description="An untimed line for /bin/sh, before each run of a command or start of a task."
    )
    ready: Annotated[
        Readiness, PlainValidator(parse_readiness, json_schema_input_type=str | dict[str, str])
    ] = Field(
        default_factory=Readiness,
        description="Unobserved, what it prints once it is up, or { command = … } that then succeeds.",
    )

    @property
    def folder(self) -> str | None:
        """Where it runs on the target, unless that is the temporary folder."""
        return None


def lookup_for(draft: Draft, asked: Asked) -> Lookup | None:
    """A guest cannot be asked before it boots."""
    return draft.lookup if asked.given.get("guest", "none") == "none" else None


def check_line(draft: Draft, asked: Asked, key: str, line: str, *, with_heap: bool = False) -> None:
    """Refuses the line that stands under this key, if it could not run."""
    activity = cast(SurroundedActivity, asked.activity)
    setting = Setting(
        key,
        directory=activity.folder,
        has_own_path=activity.env.sets("PATH"),
        is_prepared=key != "prepare" and "prepare" in asked.given,
    )
    check_command(line, activity.pushed, lookup_for(draft, asked), with_heap=with_heap, setting=setting)


def runs_here(draft: Draft, asked: Asked) -> bool:
    """Whether it runs on the machine that memscope runs on."""
    lookup = lookup_for(draft, asked)
    return lookup is not None and lookup(HERE) is not None


def refuse_reuse(asked: Asked, key: str, unknown: str) -> None:
    if asked.variant.case.settings.reuse:
        raise BadValueError(
            f"the experiment has reuse = true, and memscope cannot tell when {unknown} has changed",
            "Remove reuse. To go on with an interrupted run, use --reuse.",
            key,
        )


def _environment(draft: Draft, asked: Asked) -> Environment:
    if not isinstance(asked.activity, SurroundedActivity):
        return Environment()
    environment = asked.activity.env
    if environment.passed or environment.whole:
        # Even a digest of a value would let guesses at it be tested, so none is stored.
        refuse_reuse(asked, "env", "a variable that is passed on")
        if draft.lookup:
            check_environment(environment, is_here=runs_here(draft, asked))
    return environment


def _preparation(draft: Draft, asked: Asked) -> dict[str, Any]:
    if not (line := asked.given.get("prepare")):
        return {}
    check_line(draft, asked, "prepare", line)
    return {"prepare": line, "prepare_line": shell_line(line, lookup_for(draft, asked))}


def _readiness(draft: Draft, asked: Asked) -> dict[str, Any]:
    if "ready" not in asked.activity.model_fields_set:
        return {}
    ready = cast(SurroundedActivity, asked.activity).ready
    if ready.command:
        check_line(draft, asked, "ready", ready.command)
    return {"ready": ready.output, "ready_command": ready.command, "leads": asked.role != STRESS}


def _check_role(asked: Asked) -> None:
    keys = asked.activity.model_fields_set
    if asked.role == OBSERVED and "ready" in keys:
        raise BadValueError(
            "an observed program is timed, and nothing waits for it to be ready",
            "Put a server in the background, and observe its client.",
            "ready",
        )
    if asked.role != OBSERVED and "timeout" in keys and not keys & {"ready", "prepare"}:
        raise BadValueError(
            "only an observed program has timeout, or one with ready or prepare", "Remove the key.", "timeout"
        )


def surroundings(draft: Draft, asked: Asked) -> dict[str, Any]:
    """Fields of a `UsersProgram`."""
    _check_role(asked)
    return {"env": _environment(draft, asked), **_preparation(draft, asked), **_readiness(draft, asked)}
