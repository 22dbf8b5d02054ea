import asyncio
import threading
from pathlib import Path

import numpy as np
import pytest

import troth
from troth.measure.grounding.checker import LocalChecker
from troth.measure.grounding.network import Network
from troth.measure.grounding.screening import worth_reading
from troth.protocols import Row, Source

FIXTURES = Path(__file__).parents[2] / "fixtures"
LONG, SHORT = ("word " * 100, "word"), ("word", "word")


def test_doubtful_claims_are_read_and_of_sure_ones_the_two_least_sure():
    assert worth_reading(np.array([-5, 0, -1, 1.0]), [LONG] * 4).tolist() == [0, 1, 1, 1]
    assert worth_reading(np.array([-5, -3, -6, -4.0]), [LONG] * 4).tolist() == [0, 1, 0, 1]


def test_a_short_answer_is_read_whole():
    assert worth_reading(np.full(9, -6.0), [SHORT] * 9).all()


@pytest.mark.slow
def test_a_claim_that_was_not_read_has_no_entailment_signal():
    facts = [f"The depot number {n} keeps {n + 40} crates of pears and plums" for n in range(12)]
    source = " ".join(f"{fact} in its cold room, which is behind the office." for fact in facts)
    report = troth.check(". ".join([*facts, "The pears were grown by monks."]), source)
    *sure, invented = report.claims
    assert invented.flagged and invented.signals["entailment"] < 0.1
    assert any(claim.signals["entailment"] is None for claim in sure)
    assert not any(claim.flagged for claim in sure)


def test_stored_weights_with_a_screen_open(tmp_path):
    network = Network.load(FIXTURES / "checker-2")
    assert network.screen.fingerprint == Network.load(FIXTURES / "checker-1").fingerprint
    network.save(tmp_path)
    assert Network.load(tmp_path).fingerprint == network.fingerprint


def test_a_cancelled_check_stops():
    (ended := threading.Event()).set()
    row = Row("It opened in 1898.", (Source(id="0", text="It opened in 1889."),))
    with pytest.raises(asyncio.CancelledError):
        LocalChecker("fast").check(row, ended)
