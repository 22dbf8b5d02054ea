import pytest
from selectolax.lexbor import LexborHTMLParser

import troth
from tests.decide.simulated import answers, essays, records, report
from troth.api.calibrate import compare_signals
from troth.views.calibration import print_study

MARKUP = "<img src=x onerror=alert(1)>[red]\x1b[2J"


@pytest.fixture(scope="module")
def study():
    made = [
        one.model_copy(update={"answer": MARKUP, "extra": one.extra | {"model": MARKUP}})
        for one in answers()
    ]
    return troth.calibrate(made, by="model").study


def test_the_page_opens_with_the_sentence_and_keeps_text_as_text(study, capsys):
    page = LexborHTMLParser(study.to_html())
    assert page.css_first("main > *").text() == study.summary
    assert len(page.css("svg")) == 3
    assert not page.css("img, script")
    assert "onerror" in page.text()
    print_study(study)
    printed = capsys.readouterr().out
    assert "best" in printed
    assert "\x1b" not in printed


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: troth.calibrate(records(30), gold="gold").study, "Evidence for /meds/*/dose"),
        (lambda: troth.calibrate(*essays(60)).study, "The claim filter keeps"),
        (lambda: troth.calibrate([report(1), report(2)], [1, 0]).study, "too few labels"),
        (lambda: compare_signals(answers(30)), "All rows"),
    ],
)
def test_every_kind_of_study_has_a_page(make, words):
    assert words in LexborHTMLParser(make().to_html()).text()


@pytest.mark.slow
def test_the_page_fits_a_phone_and_fetches_nothing(study, program, tmp_path):
    from playwright.sync_api import sync_playwright

    (tmp_path / "page.html").write_text(study.to_html())
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        page, fetched = browser.new_page(viewport={"width": 390, "height": 800}), []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto((tmp_path / "page.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert page.locator("svg").first.bounding_box()["height"] > 100
    assert len(fetched) == 1
