"""Learns which short equation a question calls for, by trying its quantities in each template.

A candidate is a template with some of the question's quantities in its places. Its score adds up
what the question's wording says for the template, for each quantity's role in it, for the operation
that joins each pair, and for the kind of number that comes out. Roles and operations are shared
among templates, so a rare template is learned from the common ones. This follows the expression
trees of Roy and Roth (EMNLP 2015), as one log-linear model.
"""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from troth.sources.memory import terms
from troth.sources.memory.equations import APPLY, Tree, numbers_of, template_of, tree_of
from troth.sources.memory.reading import Reading
from troth.sources.memory.relations import Relations
from troth.sources.memory.terms import Array, Arrays

OPERATIONS = 2  # in a template; longer solutions are too varied for whole templates to recur
_QUANTITIES = 5  # in a question; the candidates grow with the cube of it
_TEMPLATES = 24
_FEWEST, _MOST = 20, 2000  # problems to learn from
_PENALTY = 2.0
_ROUNDS = 50

_ROLES = ("unused", "used", "+", "-", "*", "/")
_JOINS = ("+", "-", "r-", "*", "/", "r/", "sum", "product", "first", "second", "neither")
_OUTCOMES = 4


class _Layout(NamedTuple):
    """Every candidate for a number of quantities, whatever the question."""

    template: Array  # (candidates,)
    slots: list[Array]  # for each template: (its candidates, its places), the quantity in each
    roles: sparse.csr_matrix  # (candidates, quantities * roles)
    joins: sparse.csr_matrix  # (candidates, pairs * joins)
    orders: sparse.csr_matrix  # (candidates, templates * 6): the order of the places in the text


def fit(problems: Sequence[tuple[Reading, Tree]]) -> Arrays:
    """Weights for `chances`, or none where too few solutions use just their question's numbers."""
    usable = [(reading, tree) for reading, tree in problems if _is_aligned(reading, tree)][:_MOST]
    if len(usable) < _FEWEST:
        return {}
    common = Counter(template_of(tree) for _, tree in usable).most_common(_TEMPLATES)
    templates = tuple(name for name, _ in common)
    usable = [(reading, tree) for reading, tree in usable if template_of(tree) in templates]
    readings = [reading for reading, _ in usable]
    layouts = [_layout(templates, len(reading.quantities)) for reading in readings]
    right = np.concatenate([_right(templates, *problem) for problem in usable])
    sizes = np.array([len(layout.template) for layout in layouts])
    starts = np.cumsum(sizes) - sizes

    parts = _parts(readings)
    known = [np.flatnonzero(np.bincount(part.indices) >= 2) for part in parts]
    features = [terms.narrowed(part, kept) for part, kept in zip(parts, known, strict=True)]
    uses, own = _uses(templates, readings)
    widths = (len(templates), len(_ROLES), len(_JOINS))
    shapes = [*zip(map(len, known), widths, strict=True), (own.shape[1],)]
    cuts = np.cumsum([np.prod(shape) for shape in shapes])

    def split(flat: Array) -> list[Array]:
        return [
            w.reshape(shape) for w, shape in zip(np.split(flat, cuts[:-1]), shapes, strict=True)
        ]

    def loss(flat: Array) -> tuple[float, Array]:
        scores = _scores(features, uses, own, split(flat.astype(np.float32)))
        weight = np.exp(scores - np.repeat(np.maximum.reduceat(scores, starts), sizes), dtype=float)
        wanted = (weight + 1e-300) * right
        total, found = np.add.reduceat(weight, starts), np.add.reduceat(wanted, starts)
        error = weight / np.repeat(total, sizes) - wanted / np.repeat(found, sizes)
        error = error.astype(np.float32)
        slopes = [
            (part.T @ (use.T @ error).reshape(part.shape[0], -1)).ravel()
            for part, use in zip(features, uses, strict=True)
        ]
        slope = np.concatenate([*slopes, own.T @ error]) + _PENALTY * flat
        return np.log(total / found).sum() + _PENALTY * (flat @ flat) / 2, slope

    options = {"maxiter": _ROUNDS, "maxcor": 5}
    best = optimize.minimize(loss, np.zeros(cuts[-1]), jac=True, method="L-BFGS-B", options=options)
    weights = split(best.x.astype(np.float32))
    return (
        {"templates": np.array(templates)}
        | {f"known{at}": one for at, one in enumerate(known)}
        | {f"weights{at}": one for at, one in enumerate(weights)}
    )


def chances(model: Arrays, reading: Reading) -> Array | None:
    """The probability of each of the model's templates; None where the question fits none."""
    templates, count = tuple(model["templates"].tolist()), len(reading.quantities)
    if not 2 <= count <= _QUANTITIES:
        return None
    features = [
        terms.narrowed(one, model[f"known{at}"]) for at, one in enumerate(_parts([reading]))
    ]
    weights = [model[f"weights{at}"] for at in range(4)]
    scores = _scores(features, *_uses(templates, [reading]), weights)
    shares = np.bincount(_layout(templates, count).template, np.exp(scores - scores.max()))
    return shares / shares.sum()


def _scores(
    features: Sequence[sparse.csr_matrix],
    uses: Sequence[sparse.csr_matrix],
    own: sparse.csr_matrix,
    weights: Sequence[Array],
) -> Array:
    each = zip(features, uses, weights, strict=False)
    return sum((use @ (part @ weight).ravel() for part, use, weight in each), own @ weights[-1])


def _parts(readings: Sequence[Reading]) -> list[sparse.csr_matrix]:
    """The features of each question, of each quantity, and of each pair of quantities."""
    read = [(Relations(reading), range(len(reading.quantities))) for reading in readings]
    return [
        terms.present(one.of_whole() for one, _ in read) * 0.5,
        terms.present(one.of_quantity(at) for one, places in read for at in places),
        terms.present(one.of_pair(*two) for one, places in read for two in combinations(places, 2)),
    ]


def _uses(
    templates: tuple[str, ...], readings: Sequence[Reading]
) -> tuple[list[sparse.csr_matrix], sparse.csr_matrix]:
    """Which scores of the parts each candidate adds up, and the features that it has itself."""
    layouts = [_layout(templates, len(reading.quantities)) for reading in readings]
    chosen = [layout.template + at * len(templates) for at, layout in enumerate(layouts)]
    outcomes = np.concatenate([_outcomes(templates, reading) for reading in readings])
    orders = sparse.vstack([layout.orders for layout in layouts])
    uses = [
        _ones([[one] for one in np.concatenate(chosen)], len(readings) * len(templates)),
        sparse.block_diag([layout.roles for layout in layouts], "csr"),
        sparse.block_diag([layout.joins for layout in layouts], "csr"),
    ]
    return uses, sparse.hstack([orders, sparse.csr_matrix(outcomes)], "csr") * 3


def _outcomes(templates: tuple[str, ...], reading: Reading) -> Array:
    """(candidates, outcomes): whether a result or a step is negative, or not whole."""
    values = np.array([value for _, value in reading.quantities])
    whole = bool((values % 1 == 0).all())
    rows = []
    for template, slots in zip(templates, _layout(templates, len(values)).slots, strict=True):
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


def _is_aligned(reading: Reading, tree: Tree) -> bool:
    given = [value for _, value in reading.quantities]
    used = numbers_of(tree)
    return 2 <= len(given) <= _QUANTITIES and set(used) <= set(given) and len(set(used)) > 1


def _right(templates: tuple[str, ...], reading: Reading, tree: Tree) -> Array:
    values = np.array([value for _, value in reading.quantities])
    slots, own = _layout(templates, len(values)).slots, template_of(tree)
    return np.concatenate(
        [
            (values[places] == numbers_of(tree)).all(1) if name == own else np.zeros(len(places))
            for name, places in zip(templates, slots, strict=True)
        ]
    )


_tree = lru_cache(maxsize=256)(tree_of)


@lru_cache(maxsize=64)
def _layout(templates: tuple[str, ...], count: int) -> _Layout:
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
                    at * len(_ROLES) + _ROLES.index(name)
                    for at in range(count)
                    for name in (("used", role[at]) if at in role else ("unused",))
                ]
            )
            joins.append(
                [
                    at * len(_JOINS) + _JOINS.index(name)
                    for at, pair in enumerate(pairs)
                    for name in _join_names(pair, role, join)
                ]
            )
            ranks = [sorted(set(filling)).index(one) for one in filling]
            orders.append([number * 27 + sum(rank * 3**at for at, rank in enumerate(ranks))])
            orders[-1] += [27 * len(templates)] * (len(set(filling)) < size)
    return _Layout(
        np.array(chosen),
        slots,
        _ones(roles, count * len(_ROLES)),
        _ones(joins, len(pairs) * len(_JOINS)),
        _ones(orders, 27 * len(templates) + 1),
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


def _ones(rows: Sequence[Sequence[int]], width: int) -> sparse.csr_matrix:
    places = [place for row in rows for place in row]
    starts = np.cumsum([0, *map(len, rows)])
    return sparse.csr_matrix((np.ones(len(places), np.float32), places, starts), (len(rows), width))
