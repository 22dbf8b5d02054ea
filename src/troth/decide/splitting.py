"""Decides which labelled rows fit and which certify. It never looks at a label or a score."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from troth.decide.labels import column_values
from troth.decide.scorer import Bools, Floats, Ints
from troth.errors import InputError
from troth.io.records import column_key, find_column
from troth.io.values import as_text
from troth.report import Claim, Report

FITTING_SHARE = 0.4


def lot(seed: int, purpose: str, name: str) -> int:
    """A random number that depends on nothing else, such as the order of the rows."""
    digest = hashlib.blake2b(json.dumps([seed, purpose, name]).encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1


def row_names(reports: Sequence[Report]) -> list[str]:
    return [
        f"#{at}" if report.id is None else f"id {report.id}" for at, report in enumerate(reports)
    ]


def texts_under(reports: Sequence[Report], column: str) -> list[str]:
    """Each report's value in a column of the user's, or its `question`, `sources` or `id`."""
    key = column_key(column)
    if key in ("id", "question", "sources") and not any(
        find_column(report.extra, column) for report in reports
    ):
        if key == "sources":
            return ["\n".join(sorted(one.text for one in report.sources)) for report in reports]
        return [getattr(report, key) or "" for report in reports]
    return [as_text(value).strip() for value in column_values(reports, column)]


def groups_of(reports: Sequence[Report], column: str | None, seed: int, purpose: str) -> Ints:
    """Each report's group, numbered in random order. By default, rows with one id are a group."""
    names = row_names(reports)
    if column is not None:
        texts = texts_under(reports, column)
        if not any(texts):
            hint = " CSV leaves sources out; use .jsonl or .parquet reports."
            raise InputError(
                f"No report has any {column} to group by."
                + (hint if column_key(column) == "sources" else "")
            )
        values = zip(texts, names, strict=True)
        names = [f"group {value}" if value else name for value, name in values]
    return np.unique([lot(seed, purpose, name) for name in names], return_inverse=True)[1]


def row_lots(reports: Sequence[Report], seed: int, purpose: str) -> Ints:
    """A random number for each report, different even where ids repeat."""
    seen: dict[str, int] = {}
    lots = []
    for name in row_names(reports):
        seen[name] = seen.get(name, 0) + 1
        lots.append(lot(seed, f"{purpose} {seen[name]}", name))
    return np.array(lots, dtype=np.int64)


def one_of_each(groups: Ints, lots: Ints, among: Bools) -> Bools:
    """Marks the row with the least lot in each group."""
    rows = np.flatnonzero(among)
    rows = rows[np.argsort(lots[rows], kind="stable")]
    marked = np.zeros(len(groups), dtype=bool)
    marked[rows[np.unique(groups[rows], return_index=True)[1]]] = True
    return marked


@dataclass(frozen=True)
class Split:
    """For each report: its group and lot, and whether it fits or is held out."""

    groups: Ints
    lots: Ints
    fitting: Bools
    held: Bools
    random: Bools

    @classmethod
    def of(cls, groups: Ints, lots: Ints, labelled: Bools, random: Bools) -> Self:
        """Whole groups go to one side. Without random labels, others are held out for figures.

        A chosen row whose group is held out does neither job: moving the group to the fitting
        side would leave the certifying side with only the rows that nobody chose.
        """
        pool = random if random.any() else labelled
        drawn = np.unique(groups[pool])
        out = np.isin(groups, drawn[round(FITTING_SHARE * len(drawn)) :])
        return cls(groups, lots, labelled & ~out, pool & out, pool)


@dataclass(frozen=True)
class Cases:
    """Labelled answers, or labelled claims, each with the report that it came from."""

    items: Sequence[Report | Claim]
    reports: Sequence[Report]
    rows: Ints  # the index of each one's report
    grades: Floats
    groups: Ints
    fitting: Bools
    held: Bools
    random: Bools
    certifying: Bools  # one held-out item of each group, drawn whatever its score or verdict

    @classmethod
    def of(
        cls, reports: Sequence[Report], split: Split, found: Sequence[tuple[int, int | None, float]]
    ) -> Self:
        """`found` holds the index of a report, that of a claim or None, and a grade."""
        rows = np.array([row for row, _, _ in found], dtype=np.int64)
        items = [reports[row] if at is None else reports[row].claims[at] for row, at, _ in found]
        groups, held, lots = split.groups[rows], split.held[rows], split.lots[rows]
        # A report of the group first and then a claim of it, so a long report is no likelier.
        picked = np.isin(rows, rows[one_of_each(groups, lots, held)])
        inner = [
            0 if at is None else lot(int(split.lots[row]), "claim", str(at)) for row, at, _ in found
        ]
        return cls(
            items=items,
            reports=[reports[row] for row in rows],
            rows=rows,
            grades=np.array([grade for _, _, grade in found], dtype=float),
            groups=groups,
            fitting=split.fitting[rows],
            held=held,
            random=split.random[rows],
            certifying=one_of_each(groups, np.array(inner, dtype=np.int64), picked),
        )

    @property
    def wrong(self) -> Bools:
        """Any grade under 1, and any label that could not be read."""
        return ~(self.grades >= 1)

    @property
    def readable(self) -> Bools:
        return ~np.isnan(self.grades)
