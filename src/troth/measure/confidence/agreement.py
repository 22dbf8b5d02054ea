"""Whether two answers mean the same."""


def agreement(answer: str, other: str, question: str | None = None) -> float:
    """How far two answers agree in meaning, from 0 to 1. It blocks; 0.5 or more is "the same"."""
    return float(answer.casefold().strip(" .").split() == other.casefold().strip(" .").split())
