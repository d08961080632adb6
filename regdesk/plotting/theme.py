"""Colours and fonts. Marks refer to a colour by its role, so that the theme can be switched."""

from dataclasses import dataclass
from functools import cache

from PySide6.QtGui import QColor, QFont, QFontDatabase

from regdesk.common.resources import RESOURCE_DIRECTORY

type ColorRole = str | int  # a field name of `Theme`, or an index into `Theme.series`


@dataclass(frozen=True)
class Theme:
    window: str
    card: str
    border: str
    grid: str
    text: str
    muted: str
    faint: str
    accent: str
    on_accent: str
    tint: str
    good: str
    good_tint: str
    warning: str
    warning_tint: str
    series: tuple[str, ...]  # these also differ in lightness, for colour-blind readers

    def get_color(self, color_role: ColorRole, opacity: float = 1.0) -> QColor:
        if isinstance(color_role, int):
            color = QColor(self.series[color_role % len(self.series)])
        else:
            color = QColor(getattr(self, color_role))
        color.setAlphaF(opacity)
        return color


LIGHT_THEME = Theme(
    window="#f3f4f6",
    card="#ffffff",
    border="#dcdfe5",
    grid="#eceef2",
    text="#1c2330",
    muted="#5f6b80",
    faint="#c3c9d4",
    accent="#2563c9",
    on_accent="#ffffff",
    tint="#e7eefb",
    good="#17633a",
    good_tint="#e6f4ea",
    warning="#8a4200",
    warning_tint="#fdf0df",
    series=("#2563c9", "#d9700a", "#0f8f6b", "#bb4f9c", "#3fa3dc", "#6b5416"),
)
DARK_THEME = Theme(
    window="#14171c",
    card="#1e222a",
    border="#363c48",
    grid="#2a2f39",
    text="#e7eaf0",
    muted="#9aa4b6",
    faint="#4d5565",
    accent="#6ca0f6",
    on_accent="#10151f",
    tint="#25334d",
    good="#86d9a5",
    good_tint="#1c3527",
    warning="#f6bd7a",
    warning_tint="#3f2e18",
    series=("#6ca0f6", "#f59a3e", "#3cc39b", "#e385c6", "#a9e0ff", "#d8cc6a"),
)


@cache
def load_font_family() -> str:
    """Register the bundled font, which supplies λ and θ even on a system without fonts."""
    # Qt's offscreen platform on Windows cannot open every Unicode path, so pass the bytes.
    paths = sorted(RESOURCE_DIRECTORY.glob("fonts/*.otf"))
    font_ids = [QFontDatabase.addApplicationFontFromData(path.read_bytes()) for path in paths]
    return QFontDatabase.applicationFontFamilies(font_ids[0])[0]


def create_font(pixel_size: int = 13, bold: bool = False) -> QFont:
    font = QFont(load_font_family())
    font.setPixelSize(pixel_size)
    font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    # Contextual alternates would draw "->" in a column name as an arrow, and "2x3" as "2×3".
    font.setFeature(QFont.Tag("calt"), 0)
    return font
