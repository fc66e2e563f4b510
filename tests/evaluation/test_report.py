"""The HTML report, in a real browser."""

from dataclasses import replace

from medroute.evaluation.figures import figures
from medroute.evaluation.joining import join
from medroute.evaluation.report import as_html
from medroute.evidence_effect.route import QUESTION
from medroute.records.record import Answer, Record

DRAWN = "images => images.map(image => image.naturalWidth > 0)"


def test_the_report_shows_the_figures_and_plots(made, evaluate, open_page, tmp_path):
    records, answers, worse = made
    records[0]["state"] = {"article": "a private sentence"}
    flags = ("--json", "--report", tmp_path / "report.html")
    _, result, _ = evaluate(records, answers[:-1], *flags, against=worse)
    found, page = result["questions"][QUESTION.qid], open_page(tmp_path / "report.html")

    loss = page.locator("table", has_text="Main figures").locator("tbody td").nth(1).text_content()
    assert loss == "{value:.4f} ({low:.4f} to {high:.4f})".format(**found["metrics"]["log_loss"])
    cells = page.locator("table", has_text="Confusion matrix").locator("td").all_text_contents()
    assert cells == [str(count) for row in found["confusion"] for count in row]
    assert page.eval_on_selector_all("img", DRAWN) == [True] * 5
    page.get_by_text("Not scored: 1").click()
    assert page.get_by_text("it has no answer").is_visible()
    assert "a private sentence" not in page.content()
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_users_text_stays_text(open_page, tmp_path):
    markup = "<script>alert(1)</script>"
    question = replace(QUESTION, qid=markup, options=(markup, "$5 to $10_^{", "痛み \x07"))
    records = [Record(row, markup, {}, row % 3, {markup: markup * (1 + row % 2)}) for row in range(9)]
    probabilities = dict(zip(question.options, (0.5, 0.3, 0.2), strict=True))
    answers = [Answer(row, markup, markup, probabilities, markup, 0, []) for row in range(9)]
    part = figures(join(records, answers, question, {markup: answers})) | {"notes": [markup]}
    result = {"records": 9, "questions": {markup: part}, "problems": [markup]}
    (tmp_path / "report.html").write_text(as_html(result, markup), encoding="utf-8")

    page = open_page(tmp_path / "report.html")

    assert page.locator("h2").text_content() == markup
    assert page.locator("script").count() == 0
    assert page.eval_on_selector_all("img", DRAWN) == [True] * 5
    assert as_html(result, markup) == (tmp_path / "report.html").read_text(encoding="utf-8")
