"""Calls a model from a blocking test."""

import asyncio

from troth.models.base import Request
from troth.models.prompts import chat
from troth.protocols import Run

CITY = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}


def generate(model, prompt="Hello", run=None, *, system=None, **options):
    return asyncio.run(model.generate(Request(chat(prompt, system), **options), run or Run()))


def generate_together(model, requests, run=None):
    """Each request's replies, or its exception."""

    async def everything():
        calls = (model.generate(request, run or Run()) for request in requests)
        return await asyncio.gather(*calls, return_exceptions=True)

    return asyncio.run(everything())


def hellos(count):
    return [Request(chat(f"Hello {number}")) for number in range(count)]


def texts(replies):
    return [reply.text for reply in replies]
