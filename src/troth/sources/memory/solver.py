"""Learns which short equation a question calls for, by trying its quantities in each template.

A candidate is a template with some of the question's quantities in its places. Its score adds up
what the question's wording says for the template, for each quantity's role in it, for the operation
that joins each pair, and for the kind of number that comes out. Roles and operations are shared
among templates, so a rare template is learned from the common ones. This follows the expression
trees of Roy and Roth (EMNLP 2015), as one log-linear model.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy import optimize, sparse

from troth.sources.memory import terms
from troth.sources.memory.candidates import JOINS, ROLES, layout_of, ones, outcomes_of
from troth.sources.memory.equations import Tree, numbers_of, template_of
from troth.sources.memory.reading import Reading
from troth.sources.memory.relations import Relations
from troth.sources.memory.terms import Array, Arrays

OPERATIONS = 2  # in a template; longer solutions are too varied for whole templates to recur
_QUANTITIES = 5  # in a question; the candidates grow with the cube of it
_TEMPLATES = 24
_FEWEST, _MOST = 20, 2000  # problems to learn from
_PENALTY = 2.0
_ROUNDS = 50
# Scales of features: the larger, the less the penalty holds their weights back.
_WHOLE, _OWN = 0.5, 3


def fit(problems: Sequence[tuple[Reading, Tree]]) -> Arrays:
    """Weights for `chances`, or none where too few solutions use just their question's numbers."""
    usable = [(reading, tree) for reading, tree in problems if _is_aligned(reading, tree)][:_MOST]
    if len(usable) < _FEWEST:
        return {}
    common = Counter(template_of(tree) for _, tree in usable).most_common(_TEMPLATES)
    templates = tuple(name for name, _ in common)
    usable = [(reading, tree) for reading, tree in usable if template_of(tree) in templates]
    readings = [reading for reading, _ in usable]
    layouts = [layout_of(templates, len(reading.quantities)) for reading in readings]
    right = np.concatenate([_right(templates, *problem) for problem in usable])
    sizes = np.array([len(layout.template) for layout in layouts])
    starts = np.cumsum(sizes) - sizes

    parts = _parts(readings)
    known = [np.flatnonzero(np.bincount(part.indices) >= 2) for part in parts]
    features = [terms.narrowed(part, kept) for part, kept in zip(parts, known, strict=True)]
    uses, own = _uses(templates, readings)
    widths = (len(templates), len(ROLES), len(JOINS))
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
    shares = np.bincount(layout_of(templates, count).template, np.exp(scores - scores.max()))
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
        terms.present(one.of_whole() for one, _ in read) * _WHOLE,
        terms.present(one.of_quantity(at) for one, places in read for at in places),
        terms.present(one.of_pair(*two) for one, places in read for two in combinations(places, 2)),
    ]


def _uses(
    templates: tuple[str, ...], readings: Sequence[Reading]
) -> tuple[list[sparse.csr_matrix], sparse.csr_matrix]:
    """Which scores of the parts each candidate adds up, and the features that it has itself."""
    layouts = [layout_of(templates, len(reading.quantities)) for reading in readings]
    chosen = [layout.template + at * len(templates) for at, layout in enumerate(layouts)]
    outcomes = np.concatenate([outcomes_of(templates, reading) for reading in readings])
    orders = sparse.vstack([layout.orders for layout in layouts])
    uses = [
        ones([[one] for one in np.concatenate(chosen)], len(readings) * len(templates)),
        sparse.block_diag([layout.roles for layout in layouts], "csr"),
        sparse.block_diag([layout.joins for layout in layouts], "csr"),
    ]
    return uses, sparse.hstack([orders, sparse.csr_matrix(outcomes)], "csr") * _OWN


def _is_aligned(reading: Reading, tree: Tree) -> bool:
    given = [value for _, value in reading.quantities]
    used = numbers_of(tree)
    return 2 <= len(given) <= _QUANTITIES and set(used) <= set(given) and len(set(used)) > 1


def _right(templates: tuple[str, ...], reading: Reading, tree: Tree) -> Array:
    values = np.array([value for _, value in reading.quantities])
    slots, own = layout_of(templates, len(values)).slots, template_of(tree)
    return np.concatenate(
        [
            (values[places] == numbers_of(tree)).all(1) if name == own else np.zeros(len(places))
            for name, places in zip(templates, slots, strict=True)
        ]
    )
