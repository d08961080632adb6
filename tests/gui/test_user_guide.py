"""The user guide and About dialogs."""

import re

import pytest
from PySide6.QtCore import QUrl
from PySide6.QtGui import QColor, QImage

from regdesk import __version__
from regdesk.common.resources import MANUAL_DIRECTORY
from regdesk.gui import help_dialogs
from regdesk.gui.help_dialogs import (
    PAGE_ORDER,
    AboutDialog,
    LicenseDialog,
    UserGuideDialog,
    list_guide_pages,
)


@pytest.fixture
def guide_dialog(driver, tmp_path, monkeypatch):
    """The dialog for a manual of two pages, the first of which has a wide red image."""
    filler = "Words.\n\n" * 100
    (tmp_path / "a.md").write_text(f"# Alpha\n\n{filler}## The λ, again\n\n{filler}", "utf-8")
    (tmp_path / "guide.md").write_text("# Start\n\n![An image](image.png)\n\nA keyword.")
    image = QImage(1440, 400, QImage.Format.Format_RGB32)
    image.fill(QColor("red"))
    image.save(str(tmp_path / "image.png"))
    monkeypatch.setattr(help_dialogs, "MANUAL_DIRECTORY", tmp_path)
    driver.trigger_action("User guide")
    return driver.window.findChild(UserGuideDialog)


def test_single_guide_dialog_shows_every_page(driver):
    for _ in range(2):
        driver.trigger_action("User guide")
    (dialog,) = driver.window.findChildren(UserGuideDialog)
    assert dialog.page_list.count() == len(list(MANUAL_DIRECTORY.glob("*.md"))) > 0
    for index in range(dialog.page_list.count()):
        dialog.page_list.setCurrentRow(index)
        assert dialog.page_browser.toPlainText().startswith(dialog.page_list.item(index).text())


def test_architecture_page_is_last():
    stems = [path.stem for path in list_guide_pages()]
    assert stems[: len(PAGE_ORDER)] == list(PAGE_ORDER)
    assert stems[-1] == "architecture"


def test_images_are_inside_the_manual_directory():
    for page_path in list_guide_pages():
        for image_name in re.findall(r"!\[[^]]*\]\(([^)]+)\)", page_path.read_text("utf-8")):
            assert (MANUAL_DIRECTORY / image_name).is_file(), (page_path.name, image_name)
            assert ".." not in image_name, (page_path.name, image_name)


def test_wide_image_is_scaled_to_the_page(guide_dialog):
    browser = guide_dialog.page_browser
    screenshot = browser.viewport().grab().toImage()
    row_colors = [screenshot.pixelColor(x, 150) for x in range(screenshot.width())]
    assert row_colors.count(QColor("red")) == browser.max_image_width
    assert browser.horizontalScrollBar().maximum() == 0


def test_link_scrolls_to_a_heading_on_another_page(guide_dialog):
    browser = guide_dialog.page_browser
    browser.anchorClicked.emit(QUrl("a.md#the-λ-again"))
    top_cursor = browser.cursorForPosition(browser.viewport().rect().topLeft())
    assert top_cursor.block().text() == "The λ, again"


@pytest.mark.parametrize("link", ["https://example.invalid/a.md", "../README.md"])
def test_external_link_is_not_followed(guide_dialog, link):
    guide_dialog.page_browser.anchorClicked.emit(QUrl(link))
    assert guide_dialog.page_browser.toPlainText().startswith("Start")


def test_search_wraps_around_the_pages(driver, guide_dialog):
    for query, expected_page_index in (("again", 1), ("keyword", 0), ("keyword", 0)):
        driver.submit_text(guide_dialog.search_edit, query)
        assert guide_dialog.page_list.currentRow() == expected_page_index
        assert guide_dialog.page_browser.textCursor().selectedText() == query


def test_about_dialog_shows_the_version_and_licenses(driver, tmp_path, monkeypatch):
    driver.trigger_action("About RegDesk")
    about_dialog = driver.window.findChild(AboutDialog)
    assert __version__ in about_dialog.layout().itemAt(0).widget().text()
    driver.click_button("Licence notices")
    license_dialog = driver.window.findChild(LicenseDialog)
    assert "Open Font License" in license_dialog.license_text_edit.toPlainText()

    notices_path = tmp_path / "notices.txt"
    notices_path.write_text("Bundled notices.")
    monkeypatch.setattr(help_dialogs, "THIRD_PARTY_NOTICES_PATH", notices_path)
    assert LicenseDialog(driver.window).license_text_edit.toPlainText() == "Bundled notices."
