"""Aims a stressor at one DRAM bank, where its accesses close each other's rows and the victim's."""

from collections.abc import Iterable, Iterator

from optuna.trial import BaseTrial

from memscope.campaign.accesses import Access
from memscope.decisions.worst_case.search import Parameters
from memscope.machine.model import Pool
from memscope.machine.page_classes import bank_masks, banks_within, census
from memscope.workflow.chain import CampaignChain, Keys

UNAIMED = {"aimed": False, "bank": 0}
# Many accesses in flight, each to another row.
_STRONGEST = (
    {"access": "chase-write", "depth": 3},
    {"access": "write", "order": "random"},
    {"access": "read-flush", "order": "random"},
)


class Aim:
    def __init__(self, chain: CampaignChain, pools: Iterable[Pool]) -> None:
        machine = chain.machine
        self._page = machine.page_size
        masks = machine.banks.masks if machine.banks else ()
        self._pages_span_banks = len(banks_within(self._page, masks)) > 1
        self.banks: dict[str, list[int]] = {}
        """By pool, of those in which a stressor can be aimed."""
        for pool in (pool for pool in pools if bank_masks(machine, pool)):
            banks = sorted({bank for _, bank in census(machine, pool)})
            place = {"size": self._page, "stride": self._page, "pool": pool.name, "banks": banks[0]}
            if refusal := chain.refusal({"observed": {"access": "read", **place}}):
                chain.display.say(
                    f'The banks of "{pool.name}" are not searched: {refusal.cause}\n{refusal.remedy}'
                )
            else:
                self.banks[pool.name] = banks

    def strongest(self) -> Iterator[Parameters]:
        for pool in self.banks:
            yield from ({**each, "pool": pool, "aimed": True} for each in _STRONGEST)

    def draw(self, trial: BaseTrial, access: Access, pool: Pool) -> int | None:
        """The bank, if this trial is aimed at one."""
        if not self.banks:
            return None
        is_aimed = trial.suggest_categorical("aimed", (False, True))
        place = trial.suggest_int("bank", 0, max(map(len, self.banks.values())) - 1)
        can_be_aimed = pool.name in self.banks and ("stride" in access.takes or not self._pages_span_banks)
        return (
            self.banks[pool.name][place % len(self.banks[pool.name])] if is_aimed and can_be_aimed else None
        )

    def at(self, bank: int, steps: Keys) -> Keys:
        """The keys of a loop's steps, kept to this bank."""
        stride = steps.get("stride")
        if not self._pages_span_banks or (isinstance(stride, int) and abs(stride) >= self._page):
            return {**steps, "banks": bank}
        single = {key: value for key, value in steps.items() if key != "streams"}
        return {**single, "stride": self._page, "banks": bank}
