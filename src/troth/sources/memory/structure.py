"""The default retrieval: finds the entries whose solutions are of the kind a question calls for.

Kernel ridge regression learns a projection from a question's wording to its solution's signature.
An entry scores by how well its own signature meets the one predicted. Where solutions are short
equations, the solver's chance of the entry's template is added. Likeness of wording orders the
entries of one kind, and decides alone while there is little to learn from.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import linalg
from sklearn.utils.extmath import randomized_svd

from troth.sources.memory import solver, terms
from troth.sources.memory.entries import Entry
from troth.sources.memory.equations import Working, template_of, working_of
from troth.sources.memory.reading import Reading, grams, read_question, squeezed
from troth.sources.memory.relations import Relations
from troth.sources.memory.signatures import signature
from troth.sources.memory.terms import Array, Arrays

_TAUGHT = 4000  # entries to learn from; the work grows with the cube of it
_DIMENSIONS = 64
_RIDGE = 1.0
_SOLVER = 1.5  # weights beside the projection's 1
_WORDING = 0.2


class Structure:
    version = "1"

    def fit(self, entries: Sequence[Entry]) -> Arrays:
        if len(entries) > _TAUGHT:
            picks = np.random.default_rng(0).choice(len(entries), _TAUGHT, replace=False)
            entries = [entries[at] for at in picks]
        readings = [read_question(entry.question) for entry in entries]
        workings = [working_of(entry, solver.OPERATIONS) for entry in entries]
        model: Arrays = {"wording": terms.rarity(terms.present(map(_wording, readings)))}

        signatures = terms.present(map(signature, entries, workings))
        model["kinds"] = np.unique(signatures.indices)
        # The commonest arithmetic is the likeliest, so being common must not count against it.
        plain = np.ones(terms.WIDTH, np.float32)
        weights = plain if sum(map(bool, workings)) > len(entries) / 2 else terms.rarity(signatures)
        model["kind_weights"] = weights
        wanted = terms.narrowed(terms.weighted(signatures, weights), model["kinds"])
        size = min(_DIMENSIONS, *wanted.shape)
        axes = randomized_svd(wanted, size, random_state=0)[2].T if size else np.zeros((0, 0))
        model["axes"] = axes.astype(np.float32)  # (kinds, dimensions)

        features = terms.present(map(_features, readings))
        model["features"] = terms.rarity(features)
        taught = terms.weighted(features, model["features"])
        kernel = _kernel((taught @ taught.T).toarray())
        kernel[np.diag_indices_from(kernel)] += _RIDGE
        targets = wanted @ model["axes"]
        # A question unlike any that was taught gets the mean, and so the commonest kind.
        model["mean"] = targets.mean(axis=0)
        model["duals"] = linalg.solve(kernel, targets - model["mean"], assume_a="pos")
        model["taught"] = taught.tocsc()

        short = [(r, w.tree) for r, w in zip(readings, workings, strict=True) if w and w.tree]
        if solved := solver.fit(short):
            model |= solved | {"short": np.array(len(short) / len(entries))}
        return model

    def encode(self, model: Arrays, entries: Sequence[Entry]) -> Arrays:
        workings = [working_of(entry, solver.OPERATIONS) for entry in entries]
        signatures = terms.present(map(signature, entries, workings))
        kinds = terms.narrowed(terms.weighted(signatures, model["kind_weights"]), model["kinds"])
        wording = terms.present(_wording(read_question(entry.question)) for entry in entries)
        templates = {name: at for at, name in enumerate(model.get("templates", ()))}
        return {
            "signatures": kinds @ model["axes"],
            "wording": terms.weighted(wording, model["wording"]),
            "templates": np.array([templates.get(_template(one), -1) for one in workings]),
        }

    def query(self, model: Arrays, question: str) -> Arrays:
        reading = read_question(question)
        features = terms.weighted(terms.present([_features(reading)]), model["features"])
        near = _kernel(terms.products(model["taught"], features))
        chances = solver.chances(model, reading) if "templates" in model else None
        return {
            "signature": near @ model["duals"] + model["mean"],
            "wording": terms.weighted(terms.present([_wording(reading)]), model["wording"]),
            # The last place is for entries with none of the templates.
            "chances": None if chances is None else np.append(chances * model["short"], 0),
        }

    def scores(self, query: Arrays, encoded: Arrays) -> Array:
        scores = encoded["signatures"] @ query["signature"]
        scores += _WORDING * terms.products(encoded["wording"], query["wording"])
        if query["chances"] is not None:
            scores += _SOLVER * query["chances"][encoded["templates"]]
        return scores


def _kernel(cosines: Array) -> Array:
    return 2 * cosines + 2 * cosines * cosines


def _template(working: Working | None) -> str | None:
    return template_of(working.tree) if working and working.tree else None


def _wording(reading: Reading) -> Iterator[str]:
    yield from reading.words
    yield from grams(squeezed(reading.masked), 2, "masked ")


def _features(reading: Reading) -> Iterator[str]:
    yield from reading.words
    yield from grams(squeezed(reading.masked), 3, "masked ")
    yield from Relations(reading).of_all()
