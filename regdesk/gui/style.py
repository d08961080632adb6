"""Applies the active theme to Qt's palette and style sheet."""

from dataclasses import asdict
from string import Template

from PySide6.QtCore import QSettings, Qt
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QApplication

from regdesk.common.resources import RESOURCE_DIRECTORY
from regdesk.plotting.theme import DARK_THEME, LIGHT_THEME, Theme, create_font

THEME_PREFERENCES = ("System", "Light", "Dark")
_active_theme = LIGHT_THEME


def get_active_theme() -> Theme:
    return _active_theme


def get_theme_preference() -> str:
    return str(QSettings().value("theme", "System"))


def set_theme_preference(preference: str) -> None:
    QSettings().setValue("theme", preference)
    apply_theme()


def apply_theme() -> None:
    global _active_theme
    preference = get_theme_preference()
    is_system_dark = QApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
    is_dark = preference == "Dark" or (preference == "System" and is_system_dark)
    _active_theme = DARK_THEME if is_dark else LIGHT_THEME
    template = Template((RESOURCE_DIRECTORY / "style.qss").read_text(encoding="utf-8"))
    icon_directory = (RESOURCE_DIRECTORY / "icons").as_posix()
    style_sheet = template.substitute(asdict(_active_theme), icons=icon_directory)
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    if application.styleSheet() != style_sheet:
        application.setFont(create_font())  # bundled, because a system may have no fonts
        application.setPalette(_create_palette(_active_theme))
        application.setStyleSheet(style_sheet)


def _create_palette(theme: Theme) -> QPalette:
    roles = QPalette.ColorRole
    text_roles = (roles.WindowText, roles.Text, roles.ButtonText)
    roles_by_color_name = {
        "text": (*text_roles, roles.ToolTipText),
        "card": (roles.Base, roles.ToolTipBase),
        "window": (roles.AlternateBase,),
        "muted": (roles.PlaceholderText,),
        "accent": (roles.Highlight, roles.Link, roles.Accent),
        "on_accent": (roles.HighlightedText,),
    }
    palette = QPalette(theme.get_color("card"), theme.get_color("window"))
    for color_name, color_roles in roles_by_color_name.items():
        for role in color_roles:
            palette.setColor(role, theme.get_color(color_name))
    for role in text_roles:
        palette.setColor(QPalette.ColorGroup.Disabled, role, theme.get_color("muted", 0.6))
    return palette
