"""A level meter for each capsule, with the faulty ones marked."""

from PyQt5.QtCore import QPointF, QRectF, Qt
from PyQt5.QtGui import QColor, QPainter, QPaintEvent
from PyQt5.QtWidgets import QWidget

from rtdoa.gui import theme
from rtdoa.gui.feed import View

FLOOR_DB = -90  # real arrays often record near -55 dBFS
HOT_DB = -1


def faults_text(view: View) -> str:
    """Such as "dead: 3, 7; clipping: 12"."""
    channels: dict[str, list[str]] = {}
    for fault in view.frame.faults:
        channels.setdefault(fault.kind, []).append(str(fault.channel))
    return "; ".join(f"{kind}: {', '.join(numbers)}" for kind, numbers in channels.items())


class Meters(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._view = View()
        self.setMinimumHeight(90)
        self.setAccessibleName("Capsule levels")
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)

    def show_view(self, view: View) -> None:
        self._view = view
        self.update()

    def bar(self, index: int) -> QRectF:
        """The full height of one capsule's meter."""
        area = self._area()
        pitch = min(area.width() / len(self._view.capsule_inputs), 36)
        return QRectF(round(area.left() + index * pitch), area.top(), max(int(pitch * 0.8), 1), area.height())

    def paintEvent(self, event: QPaintEvent) -> None:
        view, area, line = self._view, self._area(), self.fontMetrics().height()
        faulty = {fault.channel for fault in view.frame.faults}
        font = self.font()
        font.setPointSizeF(font.pointSizeF() * 0.88)
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.PANEL))
            painter.setFont(font)
            painter.setPen(QColor(theme.MUTED))
            for level in range(0, FLOOR_DB - 1, -30):
                box = QRectF(0, self._height_of(level) - line / 2, area.left() - 6, line)
                painter.drawText(box, Qt.AlignmentFlag.AlignRight, str(level).replace("-", "\N{MINUS SIGN}"))
            every = 1 if len(view.capsule_inputs) <= 9 else 4 if len(view.capsule_inputs) <= 36 else 8
            for index, channel in enumerate(view.capsule_inputs):
                bar, level, peak = self.bar(index), view.levels[index], view.peaks[index]
                colour = QColor(theme.ALARM if channel in faulty else theme.CAUTION if peak > HOT_DB else theme.ACCENT)
                painter.fillRect(bar, theme.faded(theme.ALARM, 0.25) if channel in faulty else QColor(theme.CONTROL))
                painter.fillRect(bar.adjusted(0, self._height_of(level) - bar.top(), 0, 0), colour)
                if peak > FLOOR_DB:
                    painter.fillRect(QRectF(bar.left(), self._height_of(peak), bar.width(), 1), QColor(theme.TEXT))
                if channel in faulty:
                    theme.draw_symbol(painter, "cross", QPointF(bar.center().x(), bar.top() + 8), 3, QColor(theme.TEXT))
                if index == 0 or (index + 1) % every == 0:
                    painter.setPen(QColor(theme.MUTED))
                    box = QRectF(bar.center().x() - 20, bar.bottom() + 2, 40, line)
                    painter.drawText(box, Qt.AlignmentFlag.AlignHCenter, str(channel))

    def _area(self) -> QRectF:
        line = self.fontMetrics().height()
        return QRectF(self.rect()).adjusted(2.6 * line, line // 2, -6, -line - 2)

    def _height_of(self, level: float) -> float:
        area = self._area()
        return area.top() + area.height() * min(level / FLOOR_DB, 1)
