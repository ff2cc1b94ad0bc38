"""A buffer that is larger than its colours' part of the cache misses."""

from memscope.decisions.verify.bench import Bench
from memscope.decisions.verify.campaigns import Written, shipped_campaign
from memscope.decisions.verify.check import Check
from memscope.isolation.colours import MECHANISM
from memscope.machine.page_classes import colour_count, coloured_caches


class Colours(Check):
    name = MECHANISM.name
    says = "A buffer larger than its colours misses"
    cause = (
        "A page's address does not decide its sets: a hypervisor or an emulator moves the pages, the cache"
        " hashes addresses, or it has more ways than the machine says."
    )
    remedy = (
        "Run on the bare machine, and give the cache's true `ways` in the descriptor. Under a hypervisor that"
        " colours, use its pool."
    )
    order = 80

    def basis(self, bench: Bench) -> str:
        return MECHANISM.layout(bench.machine)

    def campaign(self, bench: Bench) -> Written:
        """Without a coloured cache it stays as it is shipped, so that the planner says what is lacking."""
        machine, campaign = bench.machine, shipped_campaign(self.name)
        shipped, (claim,) = campaign["experiment"][self.name], campaign["claim"]
        if has_no_quarter := colour_count(machine) == 2:
            shipped["cases"]["confined"]["observed"]["colours"] = "50%"
        firsts = sorted({cpu.cluster: cpu.id for cpu in reversed(machine.cpus)}.values())
        coloured, experiments, claims = coloured_caches(machine), {}, []
        for cpu in firsts:
            if caches := [each for each in machine.caches_of(cpu) if each in coloured]:
                level, name = caches[-1].level, f"{self.name}-{cpu}"
                size = f"3*L{level}/4" if level > 2 or has_no_quarter else f"L{level}/2"
                experiments[name] = shipped | {"observed": shipped["observed"] | {"cpus": cpu, "size": size}}
                says = f"{claim['says']}, in the L{level} of CPU {cpu}"
                claims.append(claim | {"experiment": name, "says": says})
        return campaign | {"experiment": experiments, "claim": claims} if experiments else campaign


CHECK = Colours()
