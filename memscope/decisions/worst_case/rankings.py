"""A search for each state that the machine has been in, since times from two states rank nothing."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from memscope.decisions.profile import State
from memscope.decisions.states import change_between
from memscope.decisions.worst_case.search import Parameters, Search
from memscope.decisions.worst_case.stressors import Stressor

_LEADERS_CARRIED_OVER = 4
# The rest of a batch measures the state's own leaders again.
_CARRIED_SHARE = 0.8


@dataclass(eq=False)
class Ranking:
    search: Search[Stressor]
    state: State | None = None
    """That of its first batch with controls."""
    owed: dict[Stressor, Parameters] = field(default_factory=dict)
    """What has yet to be tried in this state: the leaders of the state before, and what each state tries."""

    @property
    def is_published(self) -> bool:
        return self.state is None or self.state.published


class Rankings:
    """Each batch is proposed by the search of the state last seen, and scored in that of its own state."""

    def __init__(self, new_search: Callable[[], Search[Stressor]]) -> None:
        self._new_search = new_search
        self.current = Ranking(new_search())
        self._all = [self.current]
        self._in_every_state: dict[Stressor, Parameters] = {}

    def letters(self, parameters: Iterable[Parameters]) -> list[Stressor]:
        """The first batch. Each later state tries it too."""
        search = self.current.search
        self._in_every_state = {each: search.parameters[each] for each in search.given(parameters)}
        return list(self._in_every_state)

    def start_from(self, promising: Mapping[Stressor, Parameters]) -> None:
        """These come first in the next batches, and follow the letters in each later state."""
        self.current.owed |= promising
        self._in_every_state |= promising

    def batch(self, count: int) -> list[Stressor]:
        search, owed = self.current.search, self.current.owed
        due = [each for each in owed if each not in search.scores][: int(count * _CARRIED_SHARE)]
        usable = search.given([owed[each] for each in due])
        for each in set(due).difference(usable):
            del owed[each]
        return search.batch(count)

    def record(self, scores: Mapping[Stressor, float], state: State | None) -> None:
        proposer = self.current
        known = (each for each in (proposer, *self._all) if not change_between(each.state, state))
        self.current = next(known, None) or self._added(proposer.search)
        self.current.state = self.current.state or state
        if self.current is not proposer:
            self.current.search.given(proposer.search.withdraw())
        self.current.search.record(scores)
        # A batch that met another state has paid that state's debts, and not its proposer's.
        for each in scores:
            self.current.owed.pop(each, None)

    def _added(self, before: Search[Stressor]) -> Ranking:
        leaders = {each: before.parameters[each] for each in before.leaders(_LEADERS_CARRIED_OVER, wary=True)}
        self._all.append(Ranking(self._new_search(), owed=leaders | self._in_every_state))
        return self._all[-1]

    @property
    def by_merit(self) -> list[Ranking]:
        """Those that have a score: the published states first, and then those with the most trials."""
        scored = (each for each in self._all if each.search.scores)
        return sorted(scored, key=lambda each: (not each.is_published, -len(each.search.scores)))

    @property
    def tried(self) -> int:
        return len({stressor for each in self._all for stressor in each.search.scores})
