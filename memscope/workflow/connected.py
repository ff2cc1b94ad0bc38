"""A platform for the length of a run: one connection and one probe, shared by all its campaigns."""

import threading
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from memscope.build.toolchain import Toolchain, choose_port, find_toolchain
from memscope.campaign.experiment import Experiment
from memscope.errors import RunError
from memscope.isolation.mechanism import Mechanism
from memscope.machine.identity import after_reboot
from memscope.machine.model import Conditions, Machine, Port
from memscope.machine.platform import Platform
from memscope.machine.withholding import without_secrets
from memscope.planner.plan import Plan
from memscope.results.identity import context_digest, state_digest
from memscope.results.records import Context
from memscope.results.verification import Verification
from memscope.runner.agent import Installation
from memscope.runner.hooks import set_up
from memscope.runner.lock import refuse_if_locked
from memscope.targets.connect import open_target
from memscope.targets.survey import shell_of, survey
from memscope.targets.target import Say, Target
from memscope.workflow.verified import kept_verification


class ConnectedPlatform:
    """Nothing is contacted until it is needed."""

    def __init__(
        self, platform: Platform, label: str | None, say: Say, *, reported: Context | None = None
    ) -> None:
        self.platform, self._label, self._say = platform, label or "", say
        self.reported = reported
        """What a Slurm job has just measured under, on a machine that cannot be contacted from here."""
        self.turn = threading.Lock()
        """Held by whoever builds for the machine or measures it."""

    @cached_property
    def target(self) -> Target:
        return open_target(self.platform, self._say)

    @cached_property
    def probed(self) -> tuple[Machine, Conditions]:
        if self.target.is_remote or self.platform.descriptor.setup:
            refuse_if_locked(self.target)
        return self._survey()

    def _survey(self) -> tuple[Machine, Conditions]:
        """The descriptor's `setup` may change the CPUs, their clocks or the memory that is free."""
        with set_up(self.target, self.platform):
            return survey(self.target, self.platform)

    def survey_with(self, mechanism: Mechanism) -> None:
        """Adds to `probed` what only this mechanism needs to know."""
        machine, conditions = self.probed
        if (surveyed := mechanism.survey(machine, self._run_as_set_up)) is not machine:
            self.probed = surveyed, conditions
            vars(self).pop("context", None)

    def survey_for(self, experiments: Iterable[Experiment]) -> None:
        cases = (case for experiment in experiments for case in experiment.cases)
        for mechanism in dict.fromkeys(each for case in cases for each in case.settings.mechanisms):
            self.survey_with(mechanism)

    def _run_as_set_up(self, script: str) -> bytes:
        with set_up(self.target, self.platform):
            return shell_of(self.target, self.platform)(script)

    @cached_property
    def port(self) -> Port:
        return choose_port(self.platform, self.probed[0], self.target, self._say)

    @cached_property
    def toolchain(self) -> Toolchain:
        return find_toolchain(self.platform, self.probed[0], self.port, self.target)

    @cached_property
    def verification(self) -> Verification:
        state = state_digest(self.probed[0], self.platform.descriptor, self.port)
        return kept_verification(state, self._label)

    @cached_property
    def context(self) -> Context:
        machine = self.probed[0]
        return Context(
            digest=self._digest(machine),
            machine=machine,
            engine=self.port,
            compiler=self.toolchain.identity,
            label=self._label,
            governor=self.platform.descriptor.governor,
            verification=self.verification,
            descriptor=without_secrets(self.platform),
        )

    def installation(self, build: Path, holder: str, plan: Plan) -> Installation:
        return Installation(self.target, self.platform, build, holder, plan, self.probed[1].clock_settings)

    def on_port(self, port: Port) -> "ConnectedPlatform":
        """The same connection and probe, for another port. Only the original is to be closed."""
        descriptor = self.platform.descriptor.model_copy(update={"engine": port})
        other = ConnectedPlatform(replace(self.platform, descriptor=descriptor), self._label, self._say)
        other.target, other.probed, other.turn = self.target, self.probed, self.turn
        return other

    def _digest(self, machine: Machine) -> str:
        return context_digest(
            machine, self.platform.descriptor, self.port, self.toolchain.identity, self._label
        )

    def check_unchanged(self) -> None:
        if self.platform.descriptor.setup:
            # An agent that lost its link has yet to run `teardown`.
            refuse_if_locked(self.target, waiting=True)
        now = after_reboot(self._survey()[0], self.context.machine)
        if self._digest(now) != self.context.digest:
            raise RunError(
                f"{self.platform.name} came back with another kernel, serial, CPUs, clocks or pools",
                "Put it back as it was and run the same command again, which then goes on; "
                "left as it is now, it is measured from the start.",
            )

    def close(self) -> None:
        if "target" in vars(self):
            self.target.close()
