"""Posts what reviewers made of held answers, signed as the Standard Webhooks specification says."""

import asyncio
import json
import random
import time
from datetime import UTC, datetime

import httpx2
from standardwebhooks import Webhook as Signer
from starlette.concurrency import run_in_threadpool

from troth.server.log import log
from troth.server.service import Service
from troth.server.store import Delivery

WAITS = (2, 10, 60, 300, 1800, 7200, 18000, 36000, 36000)  # seconds between tries: 28 hours in all
_SECONDS = 15  # for one try
_LEASE = 2 * _SECONDS


class Webhook:
    def __init__(self, service: Service) -> None:
        self._address = service.settings.webhook or ""
        self._signer = Signer(service.settings.webhook_secret or "")
        self._outbox, self._attempts = service.store.outbox, service.metrics.webhooks
        self._client = httpx2.AsyncClient(timeout=None)

    async def close(self) -> None:
        await self._client.aclose()

    async def post_due(self) -> None:
        while due := await run_in_threadpool(self._outbox.claim, lease=_LEASE):
            await asyncio.gather(*map(self._deliver, due))

    async def _deliver(self, delivery: Delivery) -> None:
        problem = await self._post(delivery)
        if problem is None:
            result = "delivered"
            await run_in_threadpool(self._outbox.done, delivery)
        elif delivery.attempts <= len(WAITS):
            result = "retried"
            again = time.time() + WAITS[delivery.attempts - 1] * random.uniform(0.8, 1.2)
            await run_in_threadpool(self._outbox.retry, delivery, again, problem)
        else:
            result = "abandoned"
            await run_in_threadpool(self._outbox.give_up, delivery, problem)
        self._attempts.labels(result).inc()
        if problem is not None:
            log.warning(
                "Webhook try %d failed (%s), and is %s.", delivery.attempts, problem, result
            )

    async def _post(self, delivery: Delivery) -> str | None:
        """What went wrong, if anything."""
        outcome, now = delivery.outcome, datetime.now(UTC)
        review = {"status": outcome.status, "answer": outcome.answer, "revision": outcome.revision}
        body = json.dumps({"type": f"review.{outcome.status}", "id": outcome.id, "review": review})
        name = f"{outcome.id}-{outcome.revision}"  # the same for every try
        headers = {
            "content-type": "application/json",
            "webhook-id": name,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(name, now, body),
        }
        try:
            async with (
                asyncio.timeout(_SECONDS),
                self._client.stream("POST", self._address, content=body, headers=headers) as reply,
            ):
                return None if reply.is_success else f"status {reply.status_code}"
        except (httpx2.HTTPError, TimeoutError) as error:
            return type(error).__name__
