"""The placement problem as a mixed-integer program for HiGHS.

The program decides only how many of each kind go to each pool, so its size does not grow with the number of
pages. The n heaviest of a kind weigh F(n), which is concave: so the weight in any set of pools lies under
each tangent of F at their count. The program starts with some tangents, and gets those that its solution
breaks until it breaks none.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations
from math import gcd, inf

import highspy
import numpy as np

from memscope.analysis.samples import Floats
from memscope.decisions.place.choices import Choice, Prices
from memscope.decisions.place.kinds import ItemClass
from memscope.decisions.place.problem import TOLERANCE, Placement, Problem, Task, interference
from memscope.errors import RunError

# HiGHS drops coefficients below 1e-9, and a page may weigh less.
_SCALE = 1e3
_FIRST_TANGENTS = 12
_MOST_POOLS_FOR_ALL_SETS = 4
_OPTIONS: dict[str, bool | int | float] = {
    "output_flag": False,
    "mip_feasibility_tolerance": 1e-8,
    # On programs this small, these take longer than the search that they are meant to shorten.
    "mip_allow_restart": False,
    "mip_pscost_minreliable": 1,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_root_reduced_cost": False,
}

_Terms = Mapping[int, float]


class _Columns:
    """A kind as the program has it."""

    def __init__(self, kind: ItemClass) -> None:
        self.kind, self.owner, self.size, self.members = kind, kind.owner, kind.size, kind.members
        self.weights, self.heaviest = _SCALE * kind.weights, _SCALE * kind.heaviest
        self.counts: dict[int, int] = {}
        self.shares: dict[int, int] = {}
        """By pool, the columns of its count and, unless all weigh the same, of its weight."""
        self.tangents: set[tuple[frozenset[int], int]] = set()


def _limit(task: Task) -> float:
    return task.limit + TOLERANCE / 2 if task.limit else inf


class Program:
    """Its goal is the worst slowdown, until `aim_at_total`."""

    def __init__(self, problem: Problem, kinds: Sequence[ItemClass]) -> None:
        self.problem, self.pools = problem, range(len(problem.pools))
        self.highs = highspy.Highs()  # type: ignore[no-untyped-call]
        for option, value in _OPTIONS.items():
            self.highs.setOptionValue(option, value)
        self._ruled_out: list[int] = []
        self._capacity_rows: dict[int, tuple[int, int]] = {}
        """By pool, its constraint's row, and the bytes that one unit of that row stands for."""
        self._slowdown_rows: list[int] = []
        self._ceiling = inf
        self.kinds = [self._add_kind(_Columns(kind), kind.pools) for kind in kinds]
        self._add_capacities()
        self.uses = [self._add_uses(owner) for owner in range(len(problem.tasks))]
        self.slowdowns = [self._add_slowdown(owner, self.uses) for owner in range(len(problem.tasks))]
        self.goal = self.worst = self._column(inf)
        self.highs.changeColCost(self.goal, 1)
        for task, slowdown in zip(problem.tasks, self.slowdowns, strict=True):
            if task.critical:
                self._row(-inf, {slowdown: 1, self.worst: -1}, 0)

    def _column(self, most: float, *, whole: bool = False) -> int:
        self.highs.addVar(0, most)
        column: int = self.highs.getNumCol() - 1
        if whole:
            self.highs.changeColIntegrality(column, highspy.HighsVarType.kInteger)
        return column

    def _row(self, least: float, terms: _Terms, most: float) -> None:
        columns, factors = np.array(list(terms), np.int32), np.array(list(terms.values()), float)
        self.highs.addRow(least, most, len(terms), columns, factors)

    def _add_kind(self, kind: _Columns, pools: Sequence[int]) -> _Columns:
        count, total = len(kind.members), kind.heaviest[-1]
        for pool in pools:
            kind.counts[pool] = self._column(count, whole=True)
        self._row(count, dict.fromkeys(kind.counts.values(), 1), count)
        if kind.weights[0] > kind.weights[-1]:
            kind.shares = {pool: self._column(total) for pool in pools}
            self._row(total, dict.fromkeys(kind.shares.values(), 1), total)
            few = len(pools) <= _MOST_POOLS_FOR_ALL_SETS
            by_weight = np.searchsorted(kind.heaviest[1:], np.linspace(0, total, _FIRST_TANGENTS // 2))
            ranks = {*by_weight, *np.linspace(0, count - 1, _FIRST_TANGENTS // 2).astype(int)}
            for length in range(1, len(pools)) if few else (1, len(pools) - 1):
                for some in combinations(pools, length):
                    self._add_tangents(kind, some, ranks)
        return kind

    def _add_tangents(self, kind: _Columns, pools: Sequence[int], ranks: Iterable[int]) -> bool:
        """Each tangent runs through F(rank) and F(rank + 1). Returns False if none was new."""
        new = {(frozenset(pools), min(max(rank, 0), len(kind.members) - 1)) for rank in ranks} - kind.tangents
        kind.tangents |= new
        for rank in sorted(rank for _, rank in new):
            slope = kind.weights[rank]
            terms = {kind.shares[pool]: 1.0 for pool in pools} | {kind.counts[pool]: -slope for pool in pools}
            self._row(-inf, terms, kind.heaviest[rank] - slope * rank)
        return bool(new)

    def _add_capacities(self) -> None:
        """No other row or bound repeats a capacity, since it could take the pool's price from this one."""
        for pool, capacity in enumerate(self.problem.capacities):
            kinds = [kind for kind in self.kinds if pool in kind.counts]
            if sum(kind.size * len(kind.members) for kind in kinds) > capacity:
                unit = gcd(*(kind.size for kind in kinds))
                self._capacity_rows[pool] = self.highs.getNumRow(), unit
                self._row(-inf, {kind.counts[pool]: kind.size // unit for kind in kinds}, capacity // unit)

    def _add_uses(self, owner: int) -> dict[int, int]:
        """For each pool, a column that is 1 if the task makes any access there."""
        uses: dict[int, int] = {}
        for kind in self.kinds if self.problem.tasks[owner].load else ():
            for pool, count in kind.counts.items() if kind.owner == owner and kind.weights[0] else ():
                if pool not in uses:
                    uses[pool] = self._column(1, whole=True)
                self._row(-inf, {count: 1, uses[pool]: -len(kind.members)}, 0)
        return uses

    def _add_weight(self, owner: int, pool: int) -> int:
        terms = {
            kind.shares.get(pool, kind.counts[pool]): 1 if kind.shares else kind.weights[0]
            for kind in self.kinds
            if kind.owner == owner and pool in kind.counts
        }
        weight = self._column(inf)
        self._row(0, terms | {weight: -1}, 0)
        return weight

    def _heaviest(self, owner: int, pool: int) -> float:
        room = self.problem.capacities[pool]
        kinds = (kind for kind in self.kinds if kind.owner == owner and pool in kind.counts)
        return float(sum(kind.heaviest[min(len(kind.members), room // kind.size)] for kind in kinds))

    def _add_slowdown(self, owner: int, uses: Sequence[Mapping[int, int]]) -> int:
        task = self.problem.tasks[owner]
        terms: dict[int, float] = {}
        for pool in self.pools:
            weight, most = self._add_weight(owner, pool), self._heaviest(owner, pool)
            terms[weight] = task.cost[pool]
            for index, (other, used) in enumerate(zip(self.problem.tasks, uses, strict=True)):
                if index == owner or not used:
                    continue
                # The other task uses some pool, so it interferes at least this much.
                least = min(task.extra[pool, stressed] for stressed in used)
                terms[weight] += other.load * least
                delay = self._column(inf)
                terms[delay] = other.load
                for stressed, use in used.items():
                    if harm := task.extra[pool, stressed] - least:
                        self._row(-inf, {weight: harm, use: harm * most, delay: -1}, harm * most)
        slowdown = self._column(_SCALE * _limit(task))
        self._slowdown_rows.append(self.highs.getNumRow())
        self._row(-_SCALE * task.computing, terms | {slowdown: -1}, -_SCALE * task.computing)
        return slowdown

    def realise(self, values: Sequence[float]) -> tuple[Placement, bool]:
        """The best placement with the solution's counts, and whether that gave the program new tangents."""
        problem, refined = self.problem, False
        counts = [
            {pool: round(values[column]) for pool, column in kind.counts.items()} for kind in self.kinds
        ]
        used = [np.zeros(len(problem.pools), bool) for _ in problem.tasks]
        for kind, numbers in zip(self.kinds, counts, strict=True):
            used[kind.owner][[pool for pool, number in numbers.items() if number and kind.weights[0]]] = True
        costs = [
            task.cost + interference(problem, at, used).sum(axis=0) for at, task in enumerate(problem.tasks)
        ]
        placed = [[0] * len(task.items) for task in problem.tasks]
        for kind, numbers in zip(self.kinds, counts, strict=True):
            order, taken = sorted(numbers, key=costs[kind.owner].__getitem__), 0
            for length, pool in enumerate(order, 1):
                for member in kind.members[taken : taken + numbers[pool]]:
                    placed[kind.owner][member] = pool
                taken += numbers[pool]
                claimed = sum(values[kind.shares[each]] for each in order[:length]) if kind.shares else 0
                if length < len(order) and claimed > kind.heaviest[taken] + _SCALE * TOLERANCE / 100:
                    # Nearby tangents keep the next solution from landing just beside this one.
                    near = (taken + sign * 4**power for sign in (-1, 1) for power in range(4))
                    refined |= self._add_tangents(kind, order[:length], (taken, *near))
        return tuple(map(tuple, placed)), refined

    def aim_at_total(self, factors: Sequence[float], ceiling: float) -> None:
        """The goal becomes a sum of the slowdowns, none of the critical ones above `ceiling`."""
        for row in self._ruled_out:
            self.highs.changeRowBounds(row, -inf, inf)
        self.highs.changeColCost(self.worst, 0)
        self.highs.changeColBounds(self.worst, 0, _SCALE * ceiling)
        self.goal, self._ceiling = self._column(inf), ceiling
        self.highs.changeColCost(self.goal, 1)
        self._row(0, dict(zip(self.slowdowns, factors, strict=True)) | {self.goal: -1}, 0)

    def hold(self, choice: Choice | None, fractional: Collection[ItemClass] = ()) -> None:
        """Holds the tasks to these pools, or frees them. Some kinds may be counted in fractions."""
        for owner, uses in enumerate(self.uses):
            for pool, use in uses.items():
                self.highs.changeColBounds(use, *((pool in choice[owner],) * 2 if choice else (0, 1)))
        sorts = highspy.HighsVarType
        for kind in self.kinds:
            for count in kind.counts.values():
                self.highs.changeColIntegrality(
                    count, sorts.kContinuous if kind.kind in fractional else sorts.kInteger
                )

    def choice_in(self, values: Sequence[float]) -> Choice:
        return tuple(frozenset(pool for pool, use in uses.items() if values[use] > 0.5) for uses in self.uses)

    def rule_out(self, choice: Choice) -> None:
        terms = {
            use: -1 if pool in pools else 1
            for uses, pools in zip(self.uses, choice, strict=True)
            for pool, use in uses.items()
        }
        self._ruled_out.append(self.highs.getNumRow())
        self._row(1 - list(terms.values()).count(-1), terms, inf)

    def _run(self, below: float, seconds: float, *, relaxed: bool) -> bool:
        """False if there is no solution."""
        highs, status = self.highs, highspy.HighsModelStatus
        highs.changeColBounds(self.goal, 0, _SCALE * below)
        highs.setOptionValue("solve_relaxation", relaxed)
        highs.setOptionValue("time_limit", seconds)
        highs.run()
        if highs.getModelStatus() == status.kUnknown:
            # The last solution's basis can be a numerically bad start.
            highs.clearSolver()
            highs.run()
        if (outcome := highs.getModelStatus()) in (status.kInfeasible, status.kUnboundedOrInfeasible):
            return False
        if outcome not in (status.kOptimal, status.kTimeLimit):
            raise RunError(f"HiGHS failed: {highs.modelStatusToString(outcome)}", "Use --heuristic.")
        return True

    def solve(self, below: float, gap: float, seconds: float) -> tuple[float, Sequence[float]]:
        """A bound on the goal, and a solution if one is found."""
        self.highs.setOptionValue("mip_rel_gap", gap)
        if not self._run(below, seconds, relaxed=False):
            return inf, ()
        bound, solution = self.highs.getInfo().mip_dual_bound / _SCALE, self.highs.getSolution()
        return bound, solution.col_value if solution.value_valid else ()

    def relax(self) -> tuple[float, Prices]:
        """The least goal if everything may be split, and the prices that prove it, or that there is none."""
        if self._run(inf, inf, relaxed=True):
            solution = self.highs.getSolution()
            duals, values = solution.col_dual, solution.col_value
            base = sum(duals[column] * values[column] for column in (*self.slowdowns, self.worst)) / _SCALE
            return values[self.goal] / _SCALE, Prices(*self._priced(np.array(solution.row_dual)), base)
        _, _, ray = self.highs.getDualRay()  # type: ignore[attr-defined]
        slowdowns, per_byte = self._priced(np.array(ray) / (np.abs(ray).max() or 1))
        most = np.array([min(_limit(t), self._ceiling if t.critical else inf) for t in self.problem.tasks])
        slowdowns[most == inf] = 0
        return inf, Prices(slowdowns, per_byte, -float(slowdowns @ np.where(most < inf, most, 0)) - TOLERANCE)

    def _priced(self, duals: Floats) -> tuple[Floats, Floats]:
        per_byte = np.zeros(len(self.pools))
        for pool, (row, unit) in self._capacity_rows.items():
            per_byte[pool] = max(-duals[row], 0) / unit / _SCALE
        return np.maximum(-duals[self._slowdown_rows], 0), per_byte
