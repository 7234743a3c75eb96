"""The monitor's look."""

from PyQt5.QtCore import QPointF, QRectF, Qt
from PyQt5.QtGui import QColor, QFont, QFontInfo, QIcon, QPainter, QPalette, QPen, QPixmap, QPolygonF
from PyQt5.QtWidgets import QApplication, QLabel

BACKGROUND = "#0e1117"
PANEL = "#161b24"
CONTROL = "#232a37"
BORDER = "#323b4c"
TEXT = "#e6eaf2"
MUTED = "#98a2b5"
FAINT = "#5d6779"
ACCENT = "#56b4e9"
GOOD = "#2fc49a"
CAUTION = "#f0b429"
ALARM = "#f0692e"
# From Okabe and Ito's palette for colour-blind readers. Nothing is told by colour alone: markers carry their id.
SOURCE_COLOURS = ("#e69f00", "#56b4e9", "#f0e442", "#cc79a7", "#1fbf90", "#f0692e")
HEAT_COLOURS = ("#121724", "#27295c", "#4a449a", "#8678cc", "#dcd5f7")  # one hue, ever lighter

_STYLE = f"""
QMenuBar, QStatusBar, #bar, #panel {{ background: {PANEL}; }}
QMenuBar {{ padding: 2px 4px; }}
QMenuBar::item:selected, QMenu::item:selected {{ background: {BORDER}; }}
QMenu {{ background: {PANEL}; border: 1px solid {BORDER}; }}
QMenu::item:disabled, QCheckBox:disabled {{ color: {FAINT}; }}
QStatusBar {{ border-top: 1px solid {BORDER}; }}
QStatusBar::item {{ border: none; }}
QToolTip {{ background: {CONTROL}; color: {TEXT}; border: 1px solid {BORDER}; padding: 4px; }}
QPushButton, #bar QToolButton {{ background: {CONTROL}; border: 1px solid {BORDER}; border-radius: 4px; }}
QPushButton, #bar QToolButton {{ padding: 4px 10px; }}
QPushButton:hover, QPushButton:focus, #bar QToolButton:hover, #bar QToolButton:focus {{ border-color: {ACCENT}; }}
QPushButton:disabled, #bar QToolButton:disabled {{ color: {FAINT}; background: transparent; }}
#bar QToolButton:checked {{ border-color: {ALARM}; background: #40231a; }}
QFileDialog QToolButton {{ background: {FAINT}; border: none; border-radius: 3px; padding: 3px; }}
QDialogButtonBox {{ dialogbuttonbox-buttons-have-icons: 0; }}
QLineEdit {{ background: {BACKGROUND}; border: 1px solid {BORDER}; border-radius: 3px; padding: 3px; }}
QLineEdit:disabled {{ background: transparent; }}
QLineEdit:focus {{ border-color: {ACCENT}; }}
QCheckBox::indicator {{ width: 11px; height: 11px; border: 1px solid {MUTED}; border-radius: 3px; }}
QCheckBox::indicator:checked {{ background: {ACCENT}; border-color: {ACCENT}; }}
QCheckBox::indicator:disabled {{ background: transparent; border-color: {BORDER}; }}
QSlider::groove {{ height: 4px; background: {BORDER}; border-radius: 2px; }}
QSlider::sub-page {{ background: {ACCENT}; border-radius: 2px; }}
QSlider::handle {{ width: 14px; margin: -5px 0; background: {TEXT}; border-radius: 7px; }}
#heading {{ color: {MUTED}; font-weight: bold; }}
#muted {{ color: {MUTED}; }}
#strong {{ font-weight: bold; }}
#title {{ font-size: 18pt; }}
#large {{ padding: 10px 18px; }}
#flat {{ background: transparent; border: none; padding: 2px 6px; }}
#info {{ background: #16303f; border-left: 4px solid {ACCENT}; }}
#warning {{ background: #3a3014; border-left: 4px solid {CAUTION}; }}
#error {{ background: #452118; border-left: 4px solid {ALARM}; }}
"""


def apply_theme(application: QApplication) -> None:
    application.setStyle("Fusion")
    palette = QPalette(QColor(PANEL), QColor(BACKGROUND))
    role = QPalette.ColorRole
    for text in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(text, QColor(TEXT))
        palette.setColor(QPalette.ColorGroup.Disabled, text, QColor(MUTED))
    colours = {role.Base: BACKGROUND, role.Highlight: ACCENT, role.HighlightedText: BACKGROUND}
    for part, colour in (colours | {role.AlternateBase: PANEL, role.PlaceholderText: FAINT}).items():
        palette.setColor(part, QColor(colour))
    palette.setColor(QPalette.ColorGroup.Disabled, role.Button, QColor(BACKGROUND))
    application.setPalette(palette)
    application.setStyleSheet(_STYLE)
    application.setWindowIcon(icon("rings", ACCENT))


def source_colour(source_id: int) -> str:
    return SOURCE_COLOURS[(source_id - 1) % len(SOURCE_COLOURS)]


def faded(colour: str, opacity: float) -> QColor:
    result = QColor(colour)
    result.setAlphaF(opacity)
    return result


def smaller(font: QFont) -> QFont:
    result = QFont(font)
    result.setPointSizeF(QFontInfo(font).pointSizeF() * 0.88)
    return result


def label(text: str = "", style: str = "", wrap: bool = False) -> QLabel:
    """A label that shows its text as it is, where Qt would read a file named <b>.wav as markup."""
    result = QLabel()
    result.setTextFormat(Qt.TextFormat.PlainText)
    result.setObjectName(style)
    result.setWordWrap(wrap)
    result.setText(text)
    return result


def draw_symbol(
    painter: QPainter, shape: str, centre: QPointF, radius: float, colour: QColor, width: float = 1.6
) -> None:
    """Symbols are drawn, not taken from a font, so that they look the same everywhere."""

    def points(*corners: tuple[float, float]) -> QPolygonF:
        return QPolygonF([centre + QPointF(x, y) * radius for x, y in corners])

    filled = shape in ("play", "pause", "dot")
    painter.setPen(QPen(Qt.PenStyle.NoPen) if filled else QPen(colour, width))
    painter.setBrush(colour if filled else QColor(Qt.GlobalColor.transparent))
    if shape == "play":
        painter.drawPolygon(points((-0.7, -1), (1, 0), (-0.7, 1)))
    elif shape == "pause":
        for left in (-0.8, 0.25):
            painter.drawRect(QRectF(centre + QPointF(left, -1) * radius, centre + QPointF(left + 0.55, 1) * radius))
    elif shape == "diamond":
        painter.drawPolygon(points((0, -1), (1, 0), (0, 1), (-1, 0)))
    elif shape == "square":
        painter.drawPolygon(points((-0.8, -0.8), (0.8, -0.8), (0.8, 0.8), (-0.8, 0.8)))
    elif shape == "cross":
        painter.drawPolyline(points((-1, -1), (1, 1)))
        painter.drawPolyline(points((-1, 1), (1, -1)))
    else:
        painter.drawEllipse(centre, radius, radius)
    if shape == "sight":
        for x, y in ((1, 0), (-1, 0), (0, 1), (0, -1)):
            painter.drawPolyline(points((x, y), (1.35 * x, 1.35 * y)))
    elif shape == "rings":
        painter.drawEllipse(centre, radius / 2, radius / 2)
        draw_symbol(painter, "dot", centre + QPointF(-0.36, -0.36) * radius, radius / 4, QColor(SOURCE_COLOURS[0]))


def icon(shape: str, colour: str = TEXT) -> QIcon:
    pixmap = QPixmap(256, 256)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.scale(4, 4)
        draw_symbol(painter, shape, QPointF(32, 32), 28 if shape == "rings" else 22, QColor(colour), 5)
    return QIcon(pixmap)
