"""Functions and scripts as models, and choosing among the kinds."""

import asyncio
import threading

import openai
import pytest
from pydantic import BaseModel

from tests.support.asking import CITY, generate, generate_together, hellos, texts
from troth.cli.model_options import build_model
from troth.errors import BudgetError, DeadlineError, InputError, ModelError, SetupError
from troth.models.base import Reply
from troth.models.function import FunctionModel
from troth.models.load import load_model
from troth.models.scripted import ScriptedModel
from troth.models.slots import Slots
from troth.protocols import Budget, Run


class City(BaseModel):
    city: str


async def shout(prompt):
    return prompt.upper()


@pytest.mark.parametrize("function", [str.upper, shout, lambda prompt: shout(prompt)])
def test_plain_and_async_functions(function):
    run = Run()
    assert texts(generate(load_model(function), "hi", run, n=2)) == ["HI", "HI"]
    assert run.usage.calls == 2


def test_a_function_gets_the_messages_and_options_that_it_names():
    seen = []

    def model(messages, temperature=0.3, *, seed):
        seen.append((messages, temperature, seed))
        return "ok"

    generate(load_model(model), "Hi", max_tokens=4)
    assert seen == [([{"role": "user", "content": "Hi"}], 0.3, None)]
    generate(load_model(model), n=3, seed=1, temperature=0.9)
    assert {temperature for _, temperature, _ in seen[1:]} == {0.9}
    assert len({seed for *_, seed in seen[1:]}) == 3


@pytest.mark.parametrize(
    "result",
    [
        {"city": "Oslo"},
        City(city="Oslo"),
        Reply('{"city": "Oslo"}'),
        openai.types.chat.ChatCompletionMessage(role="assistant", content='{"city": "Oslo"}'),
    ],
)
def test_what_a_function_may_return(result):
    model = load_model(lambda prompt: result if "JSON schema" in prompt else None)
    assert City.model_validate_json(generate(model, schema=CITY)[0].usable_text()).city == "Oslo"
    assert generate(model)[0].problem == "empty"


def test_a_function_that_raises_fails_its_row_without_the_key(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "made-up-secret")

    def broken(prompt):
        raise OSError("made-up-secret was refused")

    with pytest.raises(ModelError, match=r"OSError: \[hidden\] was refused"):
        generate(load_model(broken))
    with pytest.raises(ModelError, match="StopIteration"):
        generate(load_model(lambda prompt: next(iter([]))))


def test_a_function_that_hangs_times_out():
    release = threading.Event()
    with pytest.raises(DeadlineError):
        generate(FunctionModel(lambda prompt: release.wait(), timeout=0.02))
    release.set()


def test_blocking_functions_reach_a_high_concurrency():
    together = threading.Barrier(40, timeout=30)
    model = FunctionModel(lambda prompt: str(together.wait()), concurrency=40)
    assert len({replies[0].text for replies in generate_together(model, hellos(40))}) == 40


def test_a_script_in_order_until_it_runs_out():
    model = ScriptedModel(["a", "b", ModelError("down"), {"c": 1}])
    assert texts(generate(model, "First", n=2)) == ["a", "b"]
    with pytest.raises(ModelError, match="down"):
        generate(model, "Second")
    assert texts(generate(model, "Third")) == ['{"c": 1}']
    assert model.prompts == ["First", "Second", "Third"]
    with pytest.raises(SetupError, match="ran out"):
        generate(model)


def test_a_script_by_cue_or_function():
    model = ScriptedModel({"capital": "Paris", "river": ["Seine", "Loire"]})
    assert texts(generate(model, "A river?", n=2) + generate(model, "Its capital?", n=2)) == [
        *("Seine", "Loire", "Paris", "Paris")
    ]
    with pytest.raises(SetupError, match="no reply"):
        generate(model)
    assert texts(generate(ScriptedModel(lambda request: str(request.seed)), seed=3)) == ["3"]


def test_a_script_spends_the_budget():
    with pytest.raises(BudgetError):
        generate(ScriptedModel("a"), run=Run(Budget(max_calls=0)))


def test_a_model_passes_through():
    model = ScriptedModel("a")
    assert load_model(model) is model


@pytest.mark.parametrize(
    ("spec", "options", "cause"),
    [
        (None, {}, "A model is a name"),
        (" ", {}, "name"),
        (lambda: "x", {}, "must take the prompt"),
        (lambda prompt, other: "x", {}, "must take the prompt"),
        (shout, {"concurrency": 0}, "1 or more"),
        (shout, {"timeout": 0}, "more than 0"),
        ("hf:a/b", {"base_url": "http://localhost"}, "base URL"),
        (ScriptedModel("a"), {"timeout": 3}, "where the model object is made"),
    ],
)
def test_what_is_no_model_is_explained(spec, options, cause):
    with pytest.raises(InputError, match=cause):
        load_model(spec, **options)


def test_a_bare_client_is_explained():
    with pytest.raises(InputError, match="client=client"):
        load_model(openai.OpenAI(api_key="none"))


def test_flags_without_a_model():
    assert build_model(None, concurrency=2) is None
    with pytest.raises(InputError, match="--base-url needs --model"):
        build_model(None, base_url="http://localhost")


@pytest.mark.parametrize("handed_over", [False, True])
def test_a_cancelled_waiter_loses_no_slot(handed_over):
    async def scene():
        slots = Slots(0)
        waiter = asyncio.create_task(slots.__aenter__())
        await asyncio.sleep(0)
        for step in [waiter.cancel, lambda: slots.add(1)][:: -1 if handed_over else 1]:
            step()
        await asyncio.gather(waiter, return_exceptions=True)
        async with asyncio.timeout(30), slots:
            return waiter.cancelled()

    assert asyncio.run(scene())
