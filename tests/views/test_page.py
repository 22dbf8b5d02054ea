import pytest
from selectolax.lexbor import LexborHTMLParser

from tests.views import examples
from troth.io.reports import write_reports


def test_a_report_shows_itself_in_a_notebook():
    page = LexborHTMLParser(examples.contradicted()._repr_html_())
    assert page.css_first(".answer mark.contradicted").text() == "1898"
    assert page.css_first("blockquote span").text() == "The tower opened in 1889."
    text = LexborHTMLParser(examples.scored()._repr_html_()).text()
    for part in ("/dose", '"20 mg" (60%)', "consistency 0.40", "no log-probabilities"):
        assert part in text


def test_a_notebook_gets_no_markup_from_users_text():
    page = LexborHTMLParser(examples.hostile()._repr_html_())
    assert not page.css("img, script")
    assert "{{ 7*7 }}" in page.css_first(".answer").text()


def test_a_shared_source_is_stored_once(tmp_path):
    write_reports(tmp_path / "a.html", [examples.supported()] * 3)
    assert (tmp_path / "a.html").read_text().count(examples.TOWER) == 1


@pytest.fixture(scope="module")
def browser(program):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page of reports, and fails the test on any script error or request."""
    trouble = []

    def page_of(reports, **settings):
        path = tmp_path / "report.html"
        write_reports(path, reports)
        page = browser.new_page(**settings)
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda asked: asked.url == path.as_uri() or trouble.append(asked.url))
        page.goto(path.as_uri())
        return page

    yield page_of
    for context in browser.contexts:
        context.close()
    assert not trouble


def ids(page):
    return page.locator(".row .id").all_text_contents()


@pytest.mark.slow
def test_sorting_filtering_and_searching(visit):
    page = visit(examples.every_kind()[:5])
    assert ids(page) == ["007", "dose", "bare", "began", "silent"]
    page.click("[data-sort=position]")
    assert ids(page) == ["began", "007", "bare", "dose", "silent"]
    page.click("[data-sort=trust]")
    page.click("[data-sort=trust]")
    assert ids(page) == ["began", "dose", "007", "bare", "silent"]
    page.click(".chip[value=review]")
    assert ids(page) == ["dose", "bare"]
    page.fill("#search", "ASPIRIN")
    assert (ids(page), page.text_content("#count")) == (["dose"], "1 of 5")
    page.click(".chip[value=supported]")
    assert page.is_visible("#none")


@pytest.mark.slow
def test_a_claim_stands_beside_its_evidence(visit):
    page = visit([examples.supported(), examples.contradicted()])
    page.click(".row >> nth=0")
    claim, evidence = (page.locator(f".claim {one}").first for one in (".words", "blockquote"))
    assert evidence.bounding_box()["x"] > claim.bounding_box()["x"] + claim.bounding_box()["width"]
    page.click("text=Sources (1) >> nth=0")
    assert page.locator("[data-text]").first.inner_text() == examples.TOWER


@pytest.mark.slow
def test_a_long_run_is_shown_in_parts_and_searched_whole(visit):
    page = visit([examples.report(id=f"row-{n}") for n in range(250)])
    assert len(ids(page)) == 200
    page.click("#more")
    assert len(ids(page)) == 250
    page.fill("#search", "row-249")
    assert ids(page) == ["row-249"]
    assert page.is_visible(".row")


@pytest.mark.slow
def test_hostile_text_stays_text_and_fits_a_phone_in_the_dark(visit):
    page = visit(examples.every_kind(), viewport={"width": 360, "height": 700}, color_scheme="dark")
    page.click("#expand")
    for summary in page.locator(".more > summary").all():
        summary.click()
    assert page.locator("img").count() == 0
    assert page.evaluate("window.ran") is None
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 20, 23)"
