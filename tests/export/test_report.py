"""The content of the HTML and PDF reports."""

import hashlib
import os
import re
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest

import regdesk
from regdesk.analysis.evaluation import compute_all_scores
from regdesk.analysis.scores import compute_primary_scores
from regdesk.analysis.verdict import classify_fit
from regdesk.cli.commands import run_command
from regdesk.common.formatting import format_number
from regdesk.export.fit_command import format_fit_command
from regdesk.export.header_text import replace_nonprintable_characters
from regdesk.export.report.name_abbreviation import NameAbbreviator
from regdesk.pipeline.fit_status import format_descent_advice
from regdesk.plotting.plots.report_figures import build_report_figures
from regdesk.storage.project_file import read_project
from tests.export.report_reading import ParsedHtml, read_pdf_pages, read_report_text
from tests.support.export_cases import (
    CASES,
    HOSTILE_TEXTS,
    export_result,
    fit_export_case,
    make_hostile_case,
)
from tests.support.frames import MIXED_FRAME_INPUTS, fit_frame, make_mixed_frame

SECTION_OPENINGS = [
    "On rows it has not seen",
    "Scores",
    "Verdict",
    "Coefficients",
    "Equation",
    "Plots",
    "The data, and what was left out",
    "Settings",
    "Repeating the fit",
]
HEADLESS_EXPORT_SCRIPT = """
import sys
from concurrent.futures import ThreadPoolExecutor
import regdesk

result = regdesk.fit("sales.csv", "price")
for extension in ("csv", "json", "xlsx", "py", "sql", "regdesk"):
    result.save(f"model.{extension}")
assert "PySide6" not in sys.modules
with ThreadPoolExecutor(2) as pool:
    list(pool.map(result.save, ["threaded.pdf", "threaded.html"]))
result.save("main.pdf")
result.save("main.html")

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QWidget

application = QApplication(["script", "-platform", "offscreen"])
window = QWidget()
window.show()
QTimer.singleShot(0, application.quit)
application.exec()
"""


@pytest.fixture(params=[".html", ".pdf"])
def extension(request):
    return request.param


@pytest.fixture
def render_text(extension, tmp_path):
    return lambda result: read_report_text(export_result(result, tmp_path, extension))


@pytest.fixture
def sales_path(tmp_path):
    make_mixed_frame().to_csv(tmp_path / "sales.csv", index=False)
    return tmp_path / "sales.csv"


@cache
def fit_wide_model():
    inputs = np.random.default_rng(0).normal(size=(60, 400))
    frame = pd.DataFrame(inputs).add_prefix("x").assign(y=inputs[:, 399])
    return fit_frame(frame, lambdas=[1], folds=2)


@pytest.mark.parametrize("case", CASES)
def test_report_has_all_sections_in_order(render_text, case):
    result = fit_export_case(case)
    text = render_text(result)
    assert re.search(".*".join(SECTION_OPENINGS), text)
    for score in compute_all_scores(result):
        values = score.validation, score.baseline, score.training
        assert " ".join([score.name, *map(score.format_value, values)]) in text
    assert str(classify_fit(result)) in text
    assert format_fit_command(result) in text


def test_coefficients_are_shown_in_both_scales(render_text):
    frame = make_mixed_frame()
    text = render_text(fit_frame(frame, "price", features=["size"], lambdas=[0], folds=2))
    slope, intercept = np.polyfit(frame["size"], frame.price, 1)
    scaled_slope = slope * frame["size"].std(ddof=0)
    assert f"size {format_number(slope, 6)} {format_number(scaled_slope, 4)}" in text
    assert f"price = {format_number(intercept, 6)} + {format_number(slope, 6)} × size" in text


def test_largest_effect_is_described_first(render_text):
    inputs = np.random.default_rng(0).normal(size=(200, 2))
    frame = pd.DataFrame(inputs, columns=["weak", "strong"]).assign(y=inputs @ [1, -5])
    text = render_text(fit_frame(frame, lambdas=[0]))
    assert re.search("most.{1,4}Each extra 1 in strong takes about 5.00 off y.*in weak adds", text)


def test_test_rows_and_selection_are_described(render_text):
    options = {"features": MIXED_FRAME_INPUTS, "select": "forward", "test_fraction": 0.2}
    result = fit_frame(make_mixed_frame(), "price", **options)
    text, error = render_text(result), format_number(compute_primary_scores(result)[0].test)
    assert f"On 60 test rows kept apart from the fit, this model’s typical error is {error}" in text
    assert result.validated_path.selection.validation_note in text
    assert "240 to train and validate, 60 kept back as a test set" in text


@pytest.mark.parametrize(("learning_rate", "has_diverged"), [(0.001, False), (50, True)])
def test_convergence_warning_precedes_performance(render_text, learning_rate, has_diverged):
    options = {"solver": "gd", "learning_rate": learning_rate, "iterations": 30}
    result = fit_frame(make_mixed_frame(), "price", **options)
    assert (result.descent.status == "diverged") == has_diverged
    advice = re.escape(format_descent_advice(result.descent, True))
    pattern = f"Do not rely on.*{advice}.*which this model falls short of"
    assert re.search(pattern, render_text(result))


def test_wide_model_is_truncated_to_largest_terms(render_text):
    text = render_text(fit_wide_model())
    assert re.search(r"Only the largest 40 of 400 terms.*\(intercept\) \S+ \S+ x399 ", text)
    assert "(360 smaller terms not shown)" in text


@pytest.mark.parametrize("target_type", ["classes", "numbers"])
def test_special_characters_in_names_are_escaped(render_text, target_type):
    text = render_text(make_hostile_case(target_type)[0])
    for name in HOSTILE_TEXTS:
        assert replace_nonprintable_characters(name) in text


def test_html_is_self_contained_and_escapes_markup(tmp_path):
    target_name = '"><script>x</script>'
    frame = make_mixed_frame().rename(columns={"price": target_name, "size": "<a href=b>"})
    tags = ParsedHtml(export_result(fit_frame(frame, target_name), tmp_path, ".html")).tags
    assert not {"script", "a", "link"} & {tag for tag, _ in tags}
    url_prefixes = {attributes["src"][:15] for tag, attributes in tags if tag == "img"}
    assert url_prefixes == {"data:image/png;"}


def test_long_name_is_abbreviated_and_listed_in_appendix(render_text):
    name = "How satisfied were you with the service on your most recent visit to one of our shops?"
    frame = make_mixed_frame().rename(columns={"member": name})
    text = render_text(fit_frame(frame, "price", features=["size", "age", name]))
    body, appendix = text.split("Long names in full")
    assert "How satisfied were you with the…of our shops?" in body
    assert name not in body.split("Plots")[0]
    assert name in appendix


def test_names_with_colliding_abbreviations_are_unchanged():
    names = [f"{'a' * 40} {infix} {'z' * 40}" for infix in ("one", "two")]
    assert list(map(NameAbbreviator(names).abbreviate_names, names)) == names


@pytest.mark.parametrize("input_count", range(1, 6))
def test_pdf_has_all_figures_and_no_page_ends_with_heading(input_count, tmp_path):
    input_names = MIXED_FRAME_INPUTS[:input_count]
    result = fit_frame(make_mixed_frame(), "price", features=input_names, degree=input_count)
    pages = read_pdf_pages(export_result(result, tmp_path, ".pdf"))
    for row in build_report_figures(result):
        assert all(figure.title in "".join(pages) for figure in row)
    assert not {page.splitlines()[-2] for page in pages} & set(SECTION_OPENINGS)
    assert f"Page {len(pages)} of {len(pages)}" in pages[-1]


def test_checksum_is_of_content_at_read_time(sales_path, extension):
    checksum = hashlib.sha256(sales_path.read_bytes()).hexdigest()
    result = regdesk.fit(sales_path, "price", lambdas=[1])
    sales_path.write_text("modified")
    result.save(sales_path.with_suffix(extension))
    text = read_report_text(sales_path.with_suffix(extension))
    assert checksum in text
    assert str(sales_path.parent) not in text


def test_project_preserves_data_file_checksum(sales_path):
    checksum = hashlib.sha256(sales_path.read_bytes()).hexdigest()
    project_path, report_path = sales_path.with_suffix(".regdesk"), sales_path.with_suffix(".html")
    assert run_command(["fit", str(sales_path), "--target=price", f"--out={project_path}"]) == 0
    assert read_project(project_path).table.checksum == checksum
    assert run_command(["fit", str(project_path), "--target=price", f"--out={report_path}"]) == 0
    assert f"the project’s table was read from: {checksum}" in read_report_text(report_path)


def test_export_needs_no_display_or_fonts_and_allows_later_qt_use(sales_path, tmp_path):
    font_config_path = tmp_path / "fonts.conf"
    font_config_path.write_text(f"<fontconfig><cachedir>{tmp_path}</cachedir></fontconfig>")
    environment = os.environ | {"FONTCONFIG_FILE": str(font_config_path)}
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        environment.pop(name, None)
    command = [sys.executable, "-c", HEADLESS_EXPORT_SCRIPT]
    process = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, timeout=120
    )
    assert process.returncode == 0, process.stderr
    assert ParsedHtml(tmp_path / "threaded.html").tags == ParsedHtml(tmp_path / "main.html").tags
    for name in ("main.pdf", "threaded.pdf"):
        assert "θ per standard deviation" in read_report_text(tmp_path / name)
