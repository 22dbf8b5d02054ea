"""The reviewer's flows in Chromium. Any script error, policy breach or outside request fails."""

import json
import re

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.decide import simulated
from tests.support.reviewing import ACCEPT, REJECT, opened, put, record
from tests.views import examples
from troth.decide.policy import Policy
from troth.io.reports import read_reports, write_reports
from troth.server.store import Filters

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)

TOKENS = {"first": "a" * 20, "second": "b" * 20}
ROW = {"answer": "It opened in 1889.", "sources": [examples.TOWER]}


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def visit(browser):
    trouble, contexts = [], []

    def open_page(server, path="", reviewer=None, **options):
        contexts.append(context := browser.new_context(base_url=server.url, **options))
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("console", lambda said: "Security Policy" in said.text and trouble.append(said))
        page.on("request", lambda one: one.url.startswith(server.url) or trouble.append(one))
        page.goto(f"/review{path}")
        if reviewer:
            page.get_by_label("Reviewer's token").fill(TOKENS[reviewer])
            press(page, "Enter")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert trouble == []


def press(page, key):
    """A key that leads to another page."""
    with page.expect_navigation():
        page.keyboard.press(key)


def click(page, name, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=name).first.click()


def heading(page):
    return page.locator("h1").inner_text()


def test_a_queue_is_worked_from_the_keyboard_and_undone(serve, visit):
    server = serve()
    visit_record = record({"drug": "aspirin", "dose": "10 mg"}, rivals={"/dose": ["20 mg"]})
    tower, dose, bare = put(
        server.store, examples.contradicted(), visit_record, examples.unchecked()
    )

    def outcome(id):
        return server.store.get(id).outcome

    page = visit(server)
    page.keyboard.type("/tower")
    press(page, "Enter")
    expect(page.locator(".rows > li")).to_have_count(1)
    page.goto("/review")
    press(page, "n")
    expect(page.locator(".answer mark")).to_have_text("1898")
    expect(page.locator("blockquote span").first).to_have_text("The tower opened in 1889.")
    page.keyboard.type("jc")
    page.keyboard.press("Control+a")
    page.keyboard.type("It opened a year later, in 1889.")  # a, r, e and n are only letters here
    page.keyboard.press("Escape")
    page.keyboard.type("jxa")  # with a claim marked wrong, `a` accepts nothing
    press(page, "s")
    assert outcome(tower).answer == "🗼 It opened a year later, in 1889."

    page.get_by_role("button", name="20 mg").click()
    press(page, "Control+Enter")
    assert json.loads(outcome(dose).answer) == {"drug": "aspirin", "dose": "20 mg"}
    page.keyboard.type("mNo source.")
    page.keyboard.press("Escape")
    press(page, "r")
    assert server.store.get(bare).ruling.note == "No source."
    expect(page.locator("main")).to_contain_text("Nothing to review")

    press(page, "u")
    press(page, "u")
    assert heading(page) == "visit" and outcome(bare).status == outcome(dose).status == "pending"
    page.keyboard.press("e")
    page.get_by_label("Corrected answer").fill("{broken")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("was JSON")
    page.get_by_role("button", name="Cancel").click()
    press(page, "a")
    assert outcome(dose).status == "accepted" and heading(page) == "bare"


def test_two_reviewers_do_not_overwrite_each_other(serve, visit):
    server = serve(reviewer_tokens=TOKENS)
    tower, _ = put(server.store, examples.contradicted(), examples.hostile())
    first, second = (visit(server, "/next", name) for name in TOKENS)
    assert heading(first) == "007" and heading(second).startswith("</template>")
    assert second.evaluate("window.ran") is None
    second.goto(f"/review/items/{tower}")
    expect(second.locator("main")).to_contain_text("first has this open too")
    second.keyboard.press("e")
    second.get_by_label("Corrected answer").fill("My long correction.")
    press(first, "r")
    second.keyboard.press("Control+Enter")
    expect(second.get_by_role("alert")).to_contain_text("first has already rejected this")
    expect(second.get_by_label("Corrected answer")).to_have_value("My long correction.")
    assert server.store.get(tower).outcome.status == "rejected"
    second.goto("/review/log")
    expect(second.locator(".rows > li")).to_have_text([re.compile(r"first\s+rejected\s+007")])


def test_upload_audit_and_export_on_a_phone(serve, visit, tmp_path):
    server = serve()
    write_reports(path := tmp_path / "my run.jsonl", [examples.hostile(), examples.contradicted()])
    page = visit(server, "/files", viewport={"width": 360, "height": 700}, has_touch=True)
    page.get_by_label("File", exact=True).set_input_files(path)
    page.get_by_label("Percent to audit").fill("100")
    for said in ("0 to review and 2 audits", "Already here: 2"):
        page.get_by_role("button", name="Upload").tap()
        expect(page.locator("#uploaded")).to_contain_text(said)
    page.goto("/review/audits")
    click(page, "Start auditing", "link")
    expect(page.locator("mark, .trust, .reason")).to_have_count(0)
    click(page, "Accept")
    click(page, "Reject")
    expect(page.locator("main")).to_contain_text("No audit to answer")
    page.goto("/review/files")
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").tap()
    download.value.save_as(tmp_path / "decisions.csv")
    assert [one.extra["selection"] for one in read_reports(tmp_path / "decisions.csv")] == [
        "random"
    ] * 2

    decided = server.store.lookup.page(Filters("decided"), 0, 9)[0]
    [waiting] = put(server.store, examples.hostile())
    paths = ("", "/audits", "/dashboard", "/calibration", "/playground", "/files", "/log")
    for path in (*paths, f"/items/{waiting}", f"/items/{decided[0].id}"):
        page.goto(f"/review{path}")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        unnamed = r"^\s*- (button|link|textbox|searchbox|combobox|radio|spinbutton|img)(:| \[|$)"
        assert not re.search(unnamed, page.locator("body").aria_snapshot(), re.MULTILINE), path


def test_recalibrate_read_the_report_switch_on_and_restore(serve, visit, tmp_path):
    server = serve()
    page = visit(server, "/calibration")
    page.get_by_role("button", name="Recalibrate").click()
    expect(page.get_by_role("alert")).to_contain_text("needs at least 72 audits")

    own = {"provenance": server.app.state.service.pipelines["check"].describe()}
    reports = [Policy().decide(one.model_copy(update=own)) for one in simulated.answers(250)]
    with opened(tmp_path / "data", audit=1) as store:
        for id, report in zip(put(store, *reports), reports, strict=True):
            store.queue.decide(id, 0, "first", ACCEPT if report.extra["correct"] else REJECT)

    def routed_by():
        return server.http.post("/v1/check", json=ROW).json()["decision"]

    page.get_by_label("Error bound").fill("20")
    click(page, "Recalibrate")
    assert "97.5% confidence at most 20%" in heading(page) and not routed_by()["certified"]
    line = page.locator(".curve svg path[stroke*='--accent']").first
    assert line.evaluate("one => getComputedStyle(one).stroke") == "rgb(36, 86, 199)"
    click(page, "Switch on")
    assert routed_by()["certified"] and routed_by()["max_error"] == 0.2
    click(page, "Restore the default thresholds")
    assert routed_by()["profile"] == "default"
    click(page, "Restore")
    assert routed_by()["certified"]
    page.goto("/review/dashboard")
    expect(page.locator("main")).to_contain_text("no bound promised")


def test_the_playground_checks_and_stores_nothing(serve, visit):
    server = serve()
    page = visit(server, "/playground?example=true")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#result .answer mark").first).to_contain_text("11")
    page.get_by_role("textbox", name="Answer").fill(examples.HOSTILE)
    page.get_by_role("button", name="Check").click()
    expect(page.locator("#result .answer")).to_contain_text("<img src=x")
    assert page.evaluate("window.ran") is None and not server.store.lookup.volume(0)
