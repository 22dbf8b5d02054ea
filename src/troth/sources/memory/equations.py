"""Reads the arithmetic out of an entry's equations, or else out of its rationale."""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from troth.sources.memory.entries import Entry

# A number, or an operator with its two operands.
Tree = float | tuple[str, "Tree", "Tree"]

APPLY: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}
NUMBER = r"\d{1,3}(?:,\d{3}){1,9}(?!\d)(?:\.\d{1,30})?|\d{1,30}(?:\.\d{1,30})?|(?<!\w)\.\d{1,30}"

_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_SPELLINGS = str.maketrans("×·xX÷−–", "****/--")
# A slash or hyphen before a letter belongs to a unit or a word: "miles/hour", "3-day".
_PIECE = re.compile(
    rf"{NUMBER}|[()+*×·÷−–]|[/-](?![^\W\d_])|(?<![^\W\d_])[xX](?=\s?\$?[\d(.])", re.ASCII
)
_RESULT = re.compile(rf"\s?[$€£]?\s?(-?(?:{NUMBER}))", re.ASCII)
_BARE = re.compile(r"[\d\s.,()+*/×·÷−–$€£-]+")
_SUM_CHARS = 200  # before an equals sign; also bounds how deeply a sum can nest
_STEPS = 30


class Working(NamedTuple):
    """`operations` are sorted. `tree` is the whole solution as one expression, if that is short."""

    operations: str
    tree: Tree | None


def working_of(entry: Entry, most: int) -> Working | None:
    """None where the solution holds no arithmetic. `most` is the longest tree, in operations."""
    sums = [tree for one in entry.equations if (tree := _stated(one)) is not None]
    sums = sums or list(dict.fromkeys(_written("\n".join(entry.equations) or entry.rationale)))
    operations = "".join(sorted(sign for tree in sums[:_STEPS] for sign in _signs(tree)))
    if not operations:
        return None
    return Working(operations, _joined(sums) if len(operations) <= most else None)


def template_of(tree: Tree) -> str:
    """The expression with N for each number, such as "((N+N)/N)"."""
    if isinstance(tree, float):
        return "N"
    return f"({template_of(tree[1])}{tree[0]}{template_of(tree[2])})"


def tree_of(template: str) -> Tree:
    """The tree of a template, with each number's place in it, from 0, as that number."""
    tree = _parsed(template.replace("N", "{}").format(*range(template.count("N"))))
    assert tree is not None
    return tree


def numbers_of(tree: Tree) -> list[float]:
    return [tree] if isinstance(tree, float) else numbers_of(tree[1]) + numbers_of(tree[2])


def value_of(tree: Tree) -> float:
    if isinstance(tree, float):
        return tree
    sign, left, right = tree[0], value_of(tree[1]), value_of(tree[2])
    return math.nan if sign == "/" and right == 0 else APPLY[sign](left, right)


def _signs(tree: Tree) -> str:
    return "" if isinstance(tree, float) else tree[0] + _signs(tree[1]) + _signs(tree[2])


def _stated(equation: str) -> Tree | None:
    """The first side that is a sum of plain numbers, so "x = 3 + 4" reads as "3 + 4 = 7" does."""
    for side in equation.strip("<> ").split("="):
        if len(side) <= _SUM_CHARS and _BARE.fullmatch(side):
            tree = _parsed(" ".join(_pieces(side)))
            if isinstance(tree, tuple):
                return tree
    return None


def _written(text: str | None) -> Iterator[Tree]:
    """Sums among words, as in "6 bags * 4 pears = 24 pears". One counts only if it adds up."""
    for line in (text or "").splitlines():
        sides = line.split("=", _STEPS)
        for before, after in zip(sides, sides[1:], strict=False):  # noqa: RUF007
            if not (result := _RESULT.match(after)):
                continue
            wanted = float(result[1].replace(",", ""))
            pieces = _pieces(before[-_SUM_CHARS:].rpartition("<<")[2])
            for start in range(len(pieces) - 2):
                tree = _parsed(" ".join(pieces[start:]))
                if isinstance(tree, tuple) and math.isclose(value_of(tree), wanted, rel_tol=0.011):
                    yield tree
                    break


def _pieces(text: str) -> list[str]:
    return [
        repr(float(piece.replace(",", ""))) if piece[-1].isdigit() else piece.translate(_SPELLINGS)
        for piece in _PIECE.findall(text)
    ]


def _parsed(text: str) -> Tree | None:
    if re.search(r"[\d)] [\d(]", text):  # two operands with no operator
        return None
    try:
        return _tree(ast.parse(text, mode="eval").body)
    except (SyntaxError, KeyError):
        return None


def _tree(node: ast.expr) -> Tree:
    match node:
        case ast.Constant(value=int(value) | float(value)):
            return float(value)
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=float(value))):
            return -value
        case ast.BinOp(left=left, op=sign, right=right):
            return (_SIGNS[type(sign)], _tree(left), _tree(right))
    raise SyntaxError


def _joined(sums: Sequence[Tree]) -> Tree | None:
    """Each sum put in the place of its result in the next; None where the next does not use it."""
    whole = sums[0]
    for tree in sums[1:]:
        if (larger := _with(tree, whole)) is None:
            return None
        whole = larger
    return whole


def _with(tree: Tree, part: Tree) -> Tree | None:
    if isinstance(tree, float):
        return part if math.isclose(tree, value_of(part), rel_tol=1e-3) else None
    sign, left, right = tree
    if (inner := _with(left, part)) is not None:
        return (sign, inner, right)
    return None if (inner := _with(right, part)) is None else (sign, left, inner)
