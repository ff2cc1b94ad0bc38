"""Two rows of one bank conflict, and those of two banks do not."""

from memscope.decisions.verify.bench import Bench
from memscope.decisions.verify.campaigns import Written, joined, other_cores, shipped_campaign
from memscope.decisions.verify.check import Check, SkippedError
from memscope.isolation.banks import MECHANISM
from memscope.machine.model import Pool
from memscope.machine.page_classes import bank_masks, census

_PAGES = 64
# These fill one bank's queue, and leave the bus room.
_MOST_STRESSORS = 3


class Banks(Check):
    name = MECHANISM.name
    says = "Two rows of one bank conflict"
    cause = (
        "The descriptor's map is not this board's, which may have other DRAM or firmware. Or a hypervisor or"
        " an emulator moves the pages."
    )
    remedy = "Find this board's map as the manual's page on isolation says, and give it under `banks`."
    order = 81

    def basis(self, bench: Bench) -> str:
        return MECHANISM.layout(bench.machine)

    def campaign(self, bench: Bench) -> Written:
        """Without a map it stays as it is shipped, so that the planner says what is lacking."""
        machine = bench.machine
        pools = [pool for pool in machine.pools if bank_masks(machine, pool) and pool.backing != "node"]
        if not pools:
            return shipped_campaign(self.name)
        if not other_cores(machine):
            raise SkippedError("there is no second core for a stressor")
        campaigns = [each for pool in pools if (each := self._in_pool(bench, pool))["claim"]]
        if not campaigns:
            raise SkippedError("no pool of the map has two banks")
        # A pool that a campaign could not use needs no proof.
        return joined([each for each in campaigns if not bench.refusal(each)] or campaigns)

    def _in_pool(self, bench: Bench, pool: Pool) -> Written:
        """One claim for each entry of the map, so that a wrong one is found among right ones."""
        machine, campaign, name = bench.machine, shipped_campaign(self.name), f"{self.name}-{pool.name}"
        experiment, (claim,) = campaign["experiment"][self.name], campaign["claim"]
        present = {bank for _, bank in census(machine, pool)}
        own, page = min(present), machine.page_size
        experiment["observed"] |= {"pool": pool.name, "banks": own, "size": _PAGES * page, "stride": page}
        experiment["stress"]["pool"] = "same"
        experiment["stressors"] = min(other_cores(machine), _MOST_STRESSORS)
        del experiment["cases"]["apart"]
        claims = []
        for bit in range(len(bank_masks(machine, pool))):
            if (other := own ^ 1 << bit) in present:
                experiment["cases"][f"apart-{other}"] = {"stress": {"banks": other}}
                says = (
                    f'The latency in bank {own} of "{pool.name}" beside stress there, over that beside'
                    f" stress on bank {other} (entry {bit + 1} of the map)"
                )
                holds = claim["holds"].replace("case=apart", f"case=apart-{other}")
                claims.append(claim | {"experiment": name, "says": says, "holds": holds})
        return campaign | {"experiment": {name: experiment}, "claim": claims}


CHECK = Banks()
