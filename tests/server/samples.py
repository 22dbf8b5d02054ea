"""Rows, chats and checkers that the server's tests share."""

import asyncio
import threading

from troth.protocols import Measurement

SOURCE = "The tower opened in 1889. It is 330 metres tall. Tickets cost 29 euros."
RIGHT = "The tower opened in 1889."
WRONG = "The tower opened in 1898."
INVENTED = "Penguins nest on its roof every winter."
ROW = {"answer": WRONG, "sources": [SOURCE]}
TURNS = [{"role": "system", "content": SOURCE}, {"role": "user", "content": "Tell me about it."}]

CLIENT, ANA, BEN = "client-token-0123456789", "ana-token-0123456789==", "ben-token-0123456789"
TOKENS = {"client_tokens": [CLIENT], "reviewer_tokens": {"ana": ANA, "ben": BEN}}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


class Stuck:
    """A checker that waits until it is let go, and notes whether it was cancelled."""

    def __init__(self):
        self.started, self.cancelled, self.go = 0, threading.Event(), threading.Event()

    def describe(self):
        return {"name": "stuck"}

    async def measure(self, row, run):
        self.started += 1
        try:
            while not self.go.is_set():  # noqa: ASYNC110 (it is set on another thread)
                await asyncio.sleep(0.01)
        except asyncio.CancelledError:
            self.cancelled.set()
            raise
        return Measurement("supported", trust=0.99)


class Broken:
    def __init__(self, error):
        self.error = error

    def describe(self):
        return {"name": "broken"}

    async def measure(self, row, run):
        raise self.error


def strict_profile(provenance):
    """Fitted on labels that are all "wrong" but a few, so that it accepts nothing."""
    import troth
    from tests.decide.simulated import report

    labelled = [
        report(at, 0.5 + at / 200, provenance=provenance, extra={"correct": at % 5 == 0})
        for at in range(80)
    ]
    return troth.calibrate(labelled, label="correct")
