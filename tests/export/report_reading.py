"""Extraction of text and tags from exported reports."""

import shutil
import subprocess
from html.parser import HTMLParser

import pytest


class ParsedHtml(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


def read_pdf_pages(path):
    if not shutil.which("pdftotext"):
        pytest.skip("poppler is not installed")
    command = ["pdftotext", "-raw", "-enc", "UTF-8", path, "-"]
    return subprocess.check_output(command, encoding="utf-8").split("\f")[:-1]


def read_report_text(path):
    """Return the text of an HTML or PDF report, with whitespace normalized."""
    texts = read_pdf_pages(path) if path.suffix == ".pdf" else ParsedHtml(path).texts
    return " ".join(" ".join(texts).split())
