"""Every way to put a question's quantities into some templates, and what each way does to them."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
from scipy import sparse

from troth.sources.memory.equations import APPLY, Tree, tree_of
from troth.sources.memory.reading import Reading
from troth.sources.memory.terms import Array

ROLES = ("unused", "used", "+", "-", "*", "/")
JOINS = ("+", "-", "r-", "*", "/", "r/", "sum", "product", "first", "second", "neither")
_ORDERS = 27  # three places, each with the first, second or third of the quantities used


class Layout(NamedTuple):
    """Every candidate for a number of quantities, whatever the question."""

    template: Array  # (candidates,)
    slots: list[Array]  # for each template: (its candidates, its places), the quantity in each
    roles: sparse.csr_matrix  # (candidates, quantities * roles)
    joins: sparse.csr_matrix  # (candidates, pairs * joins)
    orders: sparse.csr_matrix  # (candidates, templates * orders + 1): the places in the text


_tree = lru_cache(maxsize=256)(tree_of)


@lru_cache(maxsize=64)
def layout_of(templates: tuple[str, ...], count: int) -> Layout:
    pairs = list(combinations(range(count), 2))
    chosen, slots, roles, joins, orders = [], [], [], [], []
    for number, template in enumerate(templates):
        size = template.count("N")
        fillings = list(permutations(range(count), size))
        if size == 3:  # one quantity may stand twice, as in "5 girls, and 2 more boys than girls"
            fillings += [one for a, b in permutations(range(count), 2) for one in _twice(a, b)]
        slots.append(np.array(fillings))
        for filling in fillings:
            role, join = _structure(_tree(template), filling)
            chosen.append(number)
            roles.append(
                [
                    at * len(ROLES) + ROLES.index(name)
                    for at in range(count)
                    for name in (("used", role[at]) if at in role else ("unused",))
                ]
            )
            joins.append(
                [
                    at * len(JOINS) + JOINS.index(name)
                    for at, pair in enumerate(pairs)
                    for name in _join_names(pair, role, join)
                ]
            )
            ranks = [sorted(set(filling)).index(one) for one in filling]
            orders.append([number * _ORDERS + sum(rank * 3**at for at, rank in enumerate(ranks))])
            orders[-1] += [_ORDERS * len(templates)] * (len(set(filling)) < size)
    return Layout(
        np.array(chosen),
        slots,
        ones(roles, count * len(ROLES)),
        ones(joins, len(pairs) * len(JOINS)),
        ones(orders, _ORDERS * len(templates) + 1),
    )


def _twice(a: int, b: int) -> tuple[tuple[int, ...], ...]:
    return (a, a, b), (a, b, a), (b, a, a)


def _structure(
    tree: Tree, filling: Sequence[int]
) -> tuple[dict[int, str], dict[tuple[int, int], str]]:
    """Each quantity's role, and how each pair is joined, the same however the sum is bracketed."""
    if isinstance(tree, float):
        return {filling[int(tree)]: ""}, {}
    sign = tree[0]
    (left, joins), (right, more) = _structure(tree[1], filling), _structure(tree[2], filling)
    keep, undo = "+-" if sign in "+-" else "*/"
    flipped = {keep: undo, undo: keep} if sign == undo else {keep: keep, undo: undo}
    mine = {at: role if role in flipped else keep for at, role in left.items()}
    theirs = {at: flipped.get(role, sign) for at, role in right.items()}
    joins = joins | more
    for a, one in mine.items():
        for b, other in theirs.items():
            first = one if a < b else other
            name = keep if one == other else undo if first == keep else f"r{undo}"
            joins[min(a, b), max(a, b)] = name
    inner = {at: role for at, role in (left | right).items() if role and role not in flipped}
    return mine | theirs | inner, joins


def _join_names(
    pair: tuple[int, int], role: dict[int, str], join: dict[tuple[int, int], str]
) -> tuple[str, ...]:
    if pair in join:
        return join[pair], "sum" if join[pair][-1] in "+-" else "product"
    return ("first" if pair[0] in role else "second" if pair[1] in role else "neither",)


def ones(rows: Sequence[Sequence[int]], width: int) -> sparse.csr_matrix:
    places = [place for row in rows for place in row]
    starts = np.cumsum([0, *map(len, rows)])
    return sparse.csr_matrix((np.ones(len(places), np.float32), places, starts), (len(rows), width))


def outcomes_of(templates: tuple[str, ...], reading: Reading) -> Array:
    """(candidates, outcomes): whether a result or a step is negative, or not whole."""
    values = np.array([value for _, value in reading.quantities])
    whole = bool((values % 1 == 0).all())
    rows = []
    for template, slots in zip(templates, layout_of(templates, len(values)).slots, strict=True):
        steps: list[Array] = []
        with np.errstate(all="ignore"):
            result = _evaluated(_tree(template), values[slots], steps)
            broken = whole & ~(np.abs(np.array(steps) - np.round(steps)) < 1e-6)
        rows.append([result < 0, result == 0, (np.array(steps) < 0).any(0), broken.any(0)])
    return np.concatenate(rows, axis=1, dtype=np.float32).T


def _evaluated(tree: Tree, values: Array, steps: list[Array]) -> Array:
    if isinstance(tree, float):
        return values[:, int(tree)]
    sign, left, right = tree
    steps.append(APPLY[sign](_evaluated(left, values, steps), _evaluated(right, values, steps)))
    return steps[-1]
