import base64
import hashlib
import hmac
import json

import pytest

from tests.server.samples import RIGHT, TURNS, WRONG
from tests.support.mock_openai import Raw
from tests.support.serving import MockChat, serving, until
from troth.server import app, webhook
from troth.server.store import Ruling

KEY = b"twenty-four secret bytes"
SECRET = "whsec_" + base64.b64encode(KEY).decode()


@pytest.fixture
def hook(monkeypatch):
    monkeypatch.setattr(app, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(webhook, "WAITS", (0, 0, 0))
    with MockChat(Raw(200)) as receiver:
        yield receiver


@pytest.fixture
def holding(chat, hook):
    chat.reply = WRONG
    return {"upstream": chat.url, "on_doubt": "hold", "webhook": hook.url, "webhook_secret": SECRET}


def held(server):
    return server.openai.chat.completions.create(model="mock", messages=TURNS).troth["id"]


def test_the_reviewers_answer_is_posted_signed_until_it_is_taken(serve, holding, hook):
    server = serve(**holding)
    hook.queue = [Raw(500), Raw(0), Raw(302, "", {"Location": f"{hook.url}/moved"})]
    id = held(server)
    server.store.queue.decide(id, 0, "ana", Ruling(action="correct", answer=RIGHT))
    until(lambda: server.metric('troth_webhook_attempts_total{result="delivered"}'))
    assert hook.paths == ["/v1"] * 4 and server.store.outbox.counts()["waiting"] == 0
    assert len({headers["webhook-id"] for headers in hook.headers}) == 1
    body, headers = hook.bodies[-1], hook.headers[-1]
    review = server.http.get(f"/v1/reports/{id}").json()["review"]
    assert json.loads(body) == {"type": "review.corrected", "id": id, "review": review}
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    digest = base64.b64encode(hmac.digest(KEY, signed, hashlib.sha256)).decode()
    assert headers["webhook-signature"] == f"v1,{digest}"


def test_it_gives_up_in_the_end_and_says_so(serve, holding, hook):
    server, hook.reply = serve(**holding), Raw(500)
    server.store.queue.decide(held(server), 0, "ana", Ruling(action="reject"))
    until(lambda: server.metric('troth_webhook_outbox{state="failed"}'))
    assert len(hook.bodies) == 4 and b"1898" not in b"".join(hook.bodies)


def test_a_decision_made_while_no_server_posts_is_posted_once_later(serve, holding, hook, tmp_path):
    with serving(tmp_path, **holding) as first:
        id = held(first)
    serve().store.queue.decide(id, 0, "ana", Ruling(action="accept"))
    servers = serve(**holding), serve(**holding)
    until(lambda: servers[0].store.outbox.counts()["waiting"] == 0)
    assert [one["review"]["answer"] for one in hook.requests] == [WRONG]
