import asyncio
import subprocess
import sys
from typing import Any

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.exceptions import (
    ContextOverflowError,
    ModelAuthenticationError,
    ModelInvalidRequestError,
    ModelRateLimitError,
)
from langchain_core.language_models import BaseChatModel, FakeListChatModel, FakeListLLM
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import ConfigurableField, RunnableLambda, RunnablePassthrough
from langchain_core.vectorstores import InMemoryVectorStore
from pydantic import Field

import troth
from tests.revise.support import Literal, part_of
from troth.blocking import wait_for
from troth.errors import InputError, SetupError
from troth.integrations.langchain import ChainOfVerification, Check
from troth.models.base import Request
from troth.models.load import load_model
from troth.models.prompts import chat
from troth.protocols import Message, Run

RIGHT, WRONG = "It opened in 1889.", "It opened in 1898."


class Chat(BaseChatModel):
    """A chat model as providers write them: its settings are fields."""

    reply: Any = RIGHT
    model: str = "small"
    temperature: float = 0.0
    num_predict: int | None = None
    seen: list = Field(default_factory=list)

    @property
    def _llm_type(self):
        return "test"

    @property
    def _identifying_params(self):
        return {"model": self.model, "temperature": self.temperature}

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        settings = {"temperature": self.temperature, "num_predict": self.num_predict} | kwargs
        self.seen.append(settings | {"messages": messages})
        said = self.reply(self.seen[-1]) if callable(self.reply) else self.reply
        if isinstance(said, Exception):
            raise said
        message = AIMessage(said) if isinstance(said, str) else said.model_copy()
        return ChatResult(generations=[ChatGeneration(message=message)])


class Shelf(BaseRetriever):
    found: Any = (Document(RIGHT, id="tower", metadata={"source": "tower.md"}),)
    asked: list = Field(default_factory=list)

    def _get_relevant_documents(self, query, *, run_manager):
        self.asked.append(query)
        if isinstance(self.found, Exception):
            raise self.found
        return list(self.found)


def verifier(**changes):
    parts = {
        "draft": WRONG,
        "plan": '{"checks": [{"question": "When did the tower open?", "claimed": "1898"}]}',
        "cross": '{"verdict": "conflicts"}',
        "rewrite": RIGHT,
    } | changes

    def reply(call):
        first = call["messages"][0]
        part = part_of(Request((Message(first.type, first.content),))).split("-")[0]
        return parts.get(part, "In 1889.")

    return Chat(reply=reply)


def generate(model, run=None, **request):
    return wait_for(load_model(model).generate(Request(chat("When?"), **request), run or Run()))


WRAPPERS = {
    "bare": lambda model: model,
    "bound": lambda model: model.bind(temperature=0.0, stop=["x"]),
    "retrying": lambda model: model.with_retry(),
    "fallback": lambda model: Chat(reply=OSError("down")).with_fallbacks([model]),
    "configurable": lambda model: model.configurable_fields(model=ConfigurableField("m")),
    "parsed": lambda model: model | StrOutputParser(),
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_settings_reach_the_model_through_any_wrapper_and_do_not_stay(wrap):
    calls = []
    model, run = Chat(reply=lambda call: calls.append(call) or RIGHT), Run()
    replies = generate(wrap(model), run, n=2, temperature=0.7, max_tokens=9)
    assert [reply.text for reply in replies] == [RIGHT, RIGHT]
    assert [(call["temperature"], call["num_predict"]) for call in calls] == [(0.7, 9)] * 2
    assert (model.temperature, run.usage.calls, run.warnings) == (0.0, 2, [])


@pytest.mark.parametrize("kind", [FakeListChatModel, FakeListLLM])
def test_a_model_without_a_temperature_is_used_with_a_warning(kind):
    report = troth.score("3 * 6?", "18", model=kind(responses=["18"]), signals="consistency")
    assert report.signals["consistency"] == 1.0
    assert "takes no temperature" in report.warnings[0]


def test_langchains_cache_does_not_make_samples_agree():
    numbers = iter(range(9))
    model = Chat(reply=lambda call: str(next(numbers)), cache=InMemoryCache())
    texts = {generate(model, temperature=0.7)[0].text for _ in range(3)}
    assert len(texts) == 3


def test_a_rejected_setting_is_dropped_once():
    refusal = ModelInvalidRequestError("temperature does not support 0.7")
    inner = Chat(reply=lambda call: refusal if call["temperature"] else RIGHT)
    model, run = load_model(inner), Run()
    assert [generate(model, run, temperature=0.7)[0].text for _ in range(2)] == [RIGHT, RIGHT]
    assert len(inner.seen) == 3 and "takes no temperature" in run.warnings[0]


@pytest.mark.parametrize(
    ("about", "problem"),
    [
        ({"finish_reason": "length"}, "cut_off"),
        ({"stop_reason": "max_tokens"}, "cut_off"),
        ({"finish_reason": "SAFETY"}, "filtered"),
        ({"stop_reason": "refusal"}, "refused"),
        ({"done_reason": "stop"}, None),
    ],
)
def test_how_a_reply_ended_is_read_in_each_providers_words(about, problem):
    assert generate(Chat(reply=AIMessage("It", response_metadata=about)))[0].problem == problem


def test_blocks_tokens_and_usage_are_read():
    message = AIMessage(
        [{"type": "thinking", "thinking": "hmm"}, {"type": "text", "text": "Yes"}],
        response_metadata={"logprobs": {"content": [{"token": "Yes", "logprob": -0.5}]}},
        usage_metadata={"input_tokens": 7, "output_tokens": 1, "total_tokens": 8},
    )
    run = Run()
    (reply,) = generate(Chat(reply=message), run, logprobs=True)
    assert (reply.text, reply.tokens[0].logprob, run.usage.prompt_tokens) == ("Yes", -0.5, 7)


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (ModelRateLimitError("slow down"), "failed.rate_limit"),
        (ContextOverflowError("too long"), "failed.context_overflow"),
        (OSError("bad key sk-abcdef123456"), "failed.model"),
    ],
)
def test_a_models_failure_is_an_unchecked_report(error, code):
    report = troth.ask("When?", model=Chat(reply=error), sources=RIGHT, checker="fast")
    assert (report.verdict, report.code) == ("unchecked", code)
    assert "sk-abc" not in report.to_json()


def test_a_wrong_key_ends_the_run():
    with pytest.raises(SetupError, match="langchain:Chat:small raised ModelAuth"):
        troth.ask("When?", model=Chat(reply=ModelAuthenticationError("no")), checker="fast")


def test_the_reply_cache_tells_models_apart(tmp_path):
    first, second = (Chat(reply=str(heat), temperature=heat) for heat in (0.0, 1.0))
    texts = [
        generate(load_model(m, cache=tmp_path), seed=1)[0].text for m in (first, second, first)
    ]
    assert texts == ["0.0", "1.0", "0.0"] and len(first.seen) == 1


async def _later(query):
    return [Document(RIGHT)]


@pytest.mark.parametrize(
    "retriever",
    [
        Shelf(),
        Shelf().with_config(run_name="shelf") | (lambda found: found[:1]),
        RunnableLambda(_later),
        InMemoryVectorStore.from_texts([RIGHT], DeterministicFakeEmbedding(size=4)),
    ],
    ids=["retriever", "chain", "async", "store"],
)
@pytest.mark.parametrize("name", ["sources", "index"])
def test_any_retriever_is_a_source(retriever, name):
    given = {name: retriever, "checker": Literal()}
    assert troth.check(WRONG, **given).verdict == "contradicted"
    assert asyncio.run(troth.acheck(RIGHT, **given)).verdict == "supported"
    assert troth.ask("When?", model=Chat(reply=WRONG), **given).answer == RIGHT


def test_documents_keep_their_names_beside_other_sources():
    report = troth.check(RIGHT, ["It is tall.", Shelf()], checker=Literal())
    assert [(one.id, one.uri) for one in report.sources] == [("0", None), ("tower", "tower.md")]


def test_a_blocking_call_uses_invoke_and_an_async_one_ainvoke():
    used = []

    async def later(query):
        return used.append("async") or [RIGHT]

    retriever = RunnableLambda(lambda query: used.append("blocking") or [RIGHT], afunc=later)
    troth.check(RIGHT, retriever, checker=Literal())
    asyncio.run(troth.acheck(RIGHT, retriever, checker=Literal()))
    assert used == ["blocking", "async"]


def test_score_searches_for_the_question_and_shows_the_model_what_it_found():
    model, shelf = Chat(), Shelf()
    options = {"samples": 1, "signals": "consistency", "checker": Literal()}
    report = troth.score("When?", WRONG, model=model, sources=shelf, **options)
    assert (report.verdict, shelf.asked) == ("contradicted", ["When?"])
    assert RIGHT in model.seen[0]["messages"][-1].content


@pytest.mark.parametrize("found", [OSError("down"), []], ids=["failed", "empty"])
def test_a_search_that_gave_nothing_is_never_a_pass(found):
    shelf = Shelf(found=found)
    checked = troth.check(RIGHT, shelf, checker=Literal())
    scored = troth.score("When?", "1889", samples=["1889"] * 5, sources=shelf, checker=Literal())
    for report in (checked, scored):
        assert report.route != "accept"
        assert (report.code == "failed.search") == (found != [])


def test_check_ends_a_retrieval_chain_and_keeps_its_keys():
    prompt = ChatPromptTemplate.from_template("{context}\n{question}")
    chain = (
        {"context": Shelf(), "question": RunnablePassthrough()}
        | RunnablePassthrough.assign(answer=prompt | Chat(reply=WRONG))
        | Check(checker="fast")
    )
    result = chain.invoke("When?")
    assert list(result) == ["context", "question", "answer", "report"]
    assert (result["answer"], result["report"].verdict) == (WRONG, "contradicted")
    assert result["report"].claims[0].evidence[0].source == "tower"


def test_check_reads_a_streamed_reply_and_an_agents_messages():
    chain = FakeListChatModel(responses=[WRONG]) | Check(RIGHT, checker=Literal())
    (result,) = chain.stream("When?")
    assert (result["answer"], result["report"].verdict) == (WRONG, "contradicted")
    turns = [HumanMessage("When?"), ToolMessage(RIGHT, tool_call_id="1"), AIMessage(RIGHT)]
    assert Check(checker=Literal()).invoke({"messages": turns})["report"].verdict == "supported"


def test_every_form_of_call_gives_the_same_results_in_order():
    link, answers = Check(RIGHT, checker=Literal()), [WRONG, RIGHT] * 5
    runs = [
        [link.invoke(answer) for answer in answers],
        link.batch(answers),
        asyncio.run(link.abatch(answers)),
        [asyncio.run(link.ainvoke(answer)) for answer in answers],
    ]
    for results in runs:
        assert [one["report"].verdict for one in results] == ["contradicted", "supported"] * 5


def test_a_missing_key_is_named_and_fails_only_its_own_input():
    link = Check(RIGHT, checker=Literal())
    bad, good = link.batch([{"reply": RIGHT}, RIGHT], return_exceptions=True)
    assert isinstance(bad, InputError) and 'columns={"answer": KEY}' in str(bad)
    assert good["report"].route == "accept"


def test_verification_keeps_every_intermediate():
    link = ChainOfVerification(verifier())
    for result in (link.invoke("When?"), *asyncio.run(link.abatch([{"input": "When?"}] * 2))):
        assert (result["draft"], result["answer"]) == (WRONG, RIGHT)
        assert result["verification_questions"] == ["When did the tower open?"]
        (found,) = result["verifications"]
        assert (found["answer"], found["verdict"]) == ("In 1889.", "conflicts")


def test_a_later_check_keeps_the_steps_evidence_and_spending():
    verify = ChainOfVerification(verifier(), Shelf(), checker=Literal(), columns={"answer": "text"})
    chain = verify | Check(checker=Literal(), columns={"answer": "text"})
    result = chain.invoke({"question": "When?", "text": WRONG, "user": 7})
    report = result["report"]
    assert (result["user"], result["draft"], report.answer) == (7, WRONG, RIGHT)
    assert (report.route, report.usage.calls) == ("accept", 4)
    assert {"plan", "verification", "revision"} <= {step.kind for step in report.steps}


def test_a_later_check_does_not_accept_what_verification_could_not_finish():
    verify = ChainOfVerification(verifier(draft=RIGHT, plan=OSError("down")))
    report = (verify | Check(RIGHT, checker=Literal())).invoke("When?")["report"]
    assert (report.verdict, report.route) == ("supported", "review")


@pytest.mark.parametrize("blocking", [True, False])
def test_callbacks_see_the_models_calls_inside_the_link(blocking):
    class Seen(BaseCallbackHandler):
        def on_chain_start(self, serialized, inputs, *, run_id, name=None, **kwargs):
            chains[run_id] = name

        def on_chat_model_start(self, serialized, messages, *, parent_run_id, **kwargs):
            parents.append(chains.get(parent_run_id))

    chains, parents = {}, []
    link, config = ChainOfVerification(verifier()), {"callbacks": [Seen()]}
    link.invoke("When?", config) if blocking else asyncio.run(link.ainvoke("When?", config))
    assert parents == ["ChainOfVerification"] * 5


def test_without_the_extra_the_import_says_how_to_install_it():
    code = "import sys; sys.modules['langchain_core'] = None; import troth.integrations.langchain"
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert '".[langchain]"' in ran.stderr
