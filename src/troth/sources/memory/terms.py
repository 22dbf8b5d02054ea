"""Texts as sparse vectors of hashed terms, so that a word first met after fitting still counts."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction import FeatureHasher
from sklearn.preprocessing import normalize

Array = NDArray[Any]
Arrays = dict[str, Any]  # dense or sparse, by name: all that an index stores

WIDTH = 2**20
_HASHER = FeatureHasher(WIDTH, input_type="string", alternate_sign=False, dtype=np.float32)


def counts(texts: Iterable[Iterable[str]]) -> sparse.csr_matrix:
    """(texts, WIDTH). There must be at least one text."""
    return sparse.csr_matrix(_HASHER.transform(texts))


def present(texts: Iterable[Iterable[str]]) -> sparse.csr_matrix:
    matrix = counts(texts)
    matrix.data[:] = 1
    return matrix


def rarity(matrix: sparse.csr_matrix) -> Array:
    """Each term's inverse document frequency, smoothed."""
    holders = np.bincount(matrix.indices, minlength=WIDTH)
    return (np.log((1 + matrix.shape[0]) / (1 + holders)) + 1).astype(np.float32)


def weighted(matrix: sparse.csr_matrix, weights: Array) -> sparse.csr_matrix:
    """Rows of unit length."""
    matrix = matrix.copy()
    matrix.data *= weights[matrix.indices]
    return normalize(matrix, copy=False)


def products(columns: sparse.csc_matrix, query: sparse.csr_matrix) -> Array:
    """Each row's dot product with one query. Only the query's own columns are read."""
    return columns[:, query.indices] @ query.data


def narrowed(matrix: sparse.csr_matrix, terms: Array) -> sparse.csr_matrix:
    """Only the columns `terms`, which are sorted, numbered from 0."""
    places = np.searchsorted(terms, matrix.indices)
    known = np.append(terms, -1)[places] == matrix.indices
    starts = np.append(0, np.cumsum(known))[matrix.indptr]
    return sparse.csr_matrix(
        (matrix.data[known], places[known], starts), shape=(matrix.shape[0], len(terms))
    )
