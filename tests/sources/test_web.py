"""Every request goes to a mock on this machine, through the real client libraries."""

import asyncio
import json
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from ddgs.engines import ENGINES
from ddgs.engines.duckduckgo import Duckduckgo

from troth.blocking import wait_for
from troth.errors import InputError, SearchError, SetupError
from troth.protocols import Run
from troth.sources.web import WebSearch

RESULT = {"url": "https://example.org/t", "title": "Tower", "content": "The tower opened in 1889."}
PAGE = """<html><body><div class="result__body"><h2><a>Tower</a></h2>
<a class="result__snippet" href="https://example.org/t">The <b>tower</b> opened in 1889.</a>
</div>"""


def searxng_reply(results, unresponsive=()):
    lists = {name: [] for name in ("answers", "corrections", "infoboxes", "suggestions")}
    return json.dumps(
        {"query": "", "results": results, "unresponsive_engines": unresponsive} | lists
    )


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        address = urlsplit(self.path)
        self.server.asked.append((address.path, parse_qs(address.query or form)))
        self.server.answering.wait()
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(self.server.body.encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.url = f"http://127.0.0.1:{mock.server_port}"
        mock.status, mock.body, mock.asked = 200, searxng_reply([RESULT]), []
        mock.answering = threading.Event()
        mock.answering.set()
        monkeypatch.setenv("TROTH_CACHE", str(tmp_path))
        monkeypatch.delenv("DDGS_PROXY", raising=False)
        monkeypatch.setitem(ENGINES, "text", {"duckduckgo": Duckduckgo})
        monkeypatch.setattr(Duckduckgo, "search_url", mock.url)
        threading.Thread(target=mock.serve_forever, args=[0.01], daemon=True).start()
        yield mock
        mock.answering.set()
        mock.shutdown()


def search(url, query="tower", **options):
    return wait_for(WebSearch(url, pause=0, **options).search(query, 5, Run()))


def test_ddgs_results_become_cited_passages(server):
    server.body = PAGE
    (found,) = search(None)
    assert (found.uri, found.title, found.text) == tuple(RESULT.values())
    assert server.asked[0][1]["q"] == ["tower"]


@pytest.mark.parametrize("status", [200, 202, 429])
def test_ddgs_cannot_tell_nothing_from_refusal_so_both_fail(server, status):
    server.status, server.body = status, "<html><body>None</body></html>"
    with pytest.raises(SearchError, match="no results, or was refused"):
        search(None)


@pytest.mark.parametrize("ending", ["", "/", "/search"])
def test_searxng_gets_the_query_as_text(server, ending):
    server.body = searxng_reply([RESULT, {"url": "https://example.org/no-snippet"}])
    (found,) = search(server.url + ending, "a&format=html #é !wp :fr")
    assert (found.uri, found.text) == (RESULT["url"], RESULT["content"])
    assert server.asked == [("/search", {"q": ["a&format=html #é wp fr"], "format": ["json"]})]


def test_searxng_may_find_nothing(server):
    server.body = searxng_reply([])
    assert not search(server.url)


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (200, searxng_reply([], [["google", "timeout"]]), "did not answer"),
        (200, "<html>", "not SearXNG's JSON"),
        (200, '{"results": [3]}', "not SearXNG's JSON"),
        (429, "", "limiter"),
        (500, "", "500"),
    ],
)
def test_a_failed_search_raises_and_is_not_kept(server, status, body, cause):
    server.status, server.body = status, body
    with pytest.raises(SearchError, match=cause):
        search(server.url)
    server.status, server.body = 200, searxng_reply([RESULT])
    assert len(search(server.url)) == 1


def test_json_turned_off_names_the_setting(server):
    server.status = 403
    with pytest.raises(SetupError, match=r"search\.formats"):
        search(server.url)


def test_a_silent_server_times_out(server):
    server.answering.clear()
    with pytest.raises(SearchError, match="did not answer in"):
        search(server.url, timeout=0.05)


def test_a_refused_connection_does_not_show_the_password():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(SearchError, match="could not be reached") as raised:
            search(f"http://me:secret@127.0.0.1:{closed.getsockname()[1]}")
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("address", ["localhost:8888", "", "http://", "http://a:b"])
def test_a_bad_address_is_refused_at_once(address):
    with pytest.raises(InputError):
        WebSearch(address)


def test_results_are_cached_on_disk_until_they_expire(server):
    assert list(search(server.url)) == list(search(server.url, " tower "))
    assert len(server.asked) == 1
    search(server.url, cache_seconds=1e-9)
    assert len(server.asked) == 2


def test_the_next_request_waits_its_turn_but_not_past_the_deadline(server):
    web = WebSearch(server.url, pause=3600)
    wait_for(web.search("one", 5, Run()))
    assert wait_for(web.search("one", 5, Run()))
    with pytest.raises(TimeoutError):
        wait_for(asyncio.wait_for(web.search("two", 5, Run()), 0.05))
    with pytest.raises(SearchError, match="deadline"):
        wait_for(web.search("two", 5, Run(deadline=time.monotonic() + 60)))
    assert len(server.asked) == 1


def test_check_searches_the_web_only_when_asked(server, cli):
    command = ["check", "--answer", "The tower opened in 1898.", "--checker", "fast", "--json"]
    assert cli(*command, "--searxng", server.url).status == 2
    assert not server.asked
    report = json.loads(cli(*command, "--web", "--searxng", server.url).out)
    assert report["verdict"] == "contradicted"
    assert report["claims"][0]["evidence"][0]["source"] == RESULT["url"]
