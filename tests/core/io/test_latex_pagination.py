"""Long LaTeX exports stay on the page. The tests that compile them are skipped without pdflatex."""

import re
import shutil
import subprocess

import numpy as np
import pypdfium2
import pytest

from core.data.readers.options import DEFAULT_READ_OPTIONS, ReadResult
from core.data.table import Column, Table
from core.estimators.methods.method import Method, MethodKind
from core.io.export.formats import ExportContent, ExportFormat
from core.io.export.writer import format_export_for_clipboard
from core.workspace.initial_state import ModelOptions, create_example_state, create_state_from_table

RIDGE = Method(MethodKind.RIDGE, 5)
QUESTION = "How satisfied are you with the service that you received at the front desk during your last visit"
requires_pdflatex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")


def make_state(names, response="y", **choices):
    rng = np.random.default_rng(0)
    table = Table("table", tuple(Column(name, rng.uniform(1, 2, 20)) for name in (*names, response)))
    return create_state_from_table(ReadResult(table, DEFAULT_READ_OPTIONS), None, ModelOptions(**choices))


def export_wide_model(content, term_count=400):
    names = tuple(f"term{index}z" for index in range(term_count))
    return format_export_for_clipboard(
        make_state(names, predictors=names, method=RIDGE), content, ExportFormat.LATEX, False
    )


def compile_latex(source, directory, class_options):
    """Return the text of the compiled document, after checking that nothing overflows."""
    (directory / "export.tex").write_text(source, encoding="utf-8")
    (directory / "main.tex").write_text(
        rf"\documentclass[{class_options}]{{article}}\usepackage{{amsmath,graphicx}}"
        r"\begin{document}Before.\input{export}After.\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "main.tex"]
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout
    assert not re.findall(r"Overfull.*|Float too large.*", result.stdout)
    with pypdfium2.PdfDocument(directory / "main.pdf") as document:
        return " ".join(page.get_textpage().get_text_bounded() for page in document)


def test_a_long_table_is_split_into_floats_with_one_caption():
    source = export_wide_model(ExportContent.TABLE)
    pages = [re.findall(r"term(\d+)z &", page) for page in source.split(r"\begin{table}")[1:]]
    assert max(map(len, pages)) <= 30
    assert [int(index) for page in pages for index in page] == list(range(400))
    assert source.count("Term & ") == len(pages) and source.count(r"\caption") == 1


def test_a_short_table_is_one_float_that_needs_only_graphicx():
    source = format_export_for_clipboard(
        create_example_state("mtcars"), ExportContent.TABLE, ExportFormat.LATEX, False
    )
    assert re.findall(r"\\begin\{\w+\}\S*", source)[0] == r"\begin{table}"
    assert re.findall(r"\\begin\{(\w+)\}", source) == ["table", "tabular"]


def test_a_long_equation_may_break_before_every_term():
    assert export_wide_model(ExportContent.EQUATION).count(r"\allowbreak") == 400


@requires_pdflatex
@pytest.mark.parametrize("class_options", ["12pt", "twocolumn", "a5paper"])
@pytest.mark.parametrize("content", [ExportContent.TABLE, ExportContent.EQUATION])
def test_every_term_is_printed(tmp_path, content, class_options):
    text = compile_latex(export_wide_model(content), tmp_path, class_options)
    assert sorted(map(int, re.findall(r"term(\d+)z", text))) == list(range(400))


@requires_pdflatex
def test_a_table_may_have_more_pages_than_latex_has_float_registers(tmp_path):
    text = compile_latex(export_wide_model(ExportContent.TABLE, 2000), tmp_path, "10pt")
    assert len(re.findall(r"term\d+z", text)) == 2000


@requires_pdflatex
def test_long_names_break_across_lines(tmp_path):
    a, b, y = (f"{QUESTION} {suffix}" for suffix in "aby")
    formula = f"`{y}` ~ I(`{a}` - 1)*sqrt(`{b}`) + I(`{a}`/`{b}`)"
    source = format_export_for_clipboard(
        make_state((a, b), y, formula=formula), ExportContent.EQUATION, ExportFormat.LATEX, False
    )
    assert compile_latex(source, tmp_path, "twocolumn").count("satis") == 7
