from troth.report import Report
from troth.views.steps import describe_step


def report(*pieces, turn=None):
    tokens, text = [], ""
    for piece, score in pieces:
        tokens.append({"start": len(text), "end": len(text + piece), "groundedness": score})
        text += piece
    step = {"kind": "tokens", "method": "kcts", "guide": "ripa", "text": text, "tokens": tokens}
    return Report.model_validate({"verdict": "scored", "steps": [step | {"turn": turn}]})


TURNING = report(("It", 0.9), (" opened", 1.0), (" <b>\x1b[2J", 0.1), (".", 0.0), turn=9)


def test_the_terminal_marks_the_turn_without_colour_and_keeps_text_inert():
    label, (words, bars) = describe_step(TURNING.steps[0])
    assert (label, words.plain) == ("tokens", "It opened ▸<b>␛[2J.")
    assert bars.plain.startswith("██▁▁  turns at “<b>␛[2J.”; ends at 0.00")


def test_a_long_reply_keeps_its_dips_on_one_line():
    _, (_, bars) = describe_step(report(*[(" a", 1.0)] * 300, (" b", 0), (" c", 1)).steps[0])
    assert "▁" in bars.plain and len(bars.plain) < 110 and "stays grounded" in bars.plain


def test_the_page_marks_the_turn_and_escapes_the_text():
    page = TURNING._repr_html_()
    assert page.count('class="token ') == 4 and "<b>\x1b" not in page
    assert 'level-0 turn" title="groundedness 0.10"> &lt;b&gt;' in page


def test_a_report_without_text_shows_no_tokens():
    assert 'class="token ' not in TURNING.without_text()._repr_html_()
