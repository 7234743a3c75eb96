"""Notices and errors, at the top of the window."""

from PyQt5.QtCore import Qt, QTimer
from PyQt5.QtWidgets import QFrame, QHBoxLayout, QToolButton, QVBoxLayout, QWidget

from rtdoa.audio.stream import Notice
from rtdoa.gui import theme

MOST_SHOWN = 3
INFO_SHOWN_S = 7


class Banner(QWidget):
    """One row per topic. Good news goes away by itself; the rest stays until it is dismissed or replaced."""

    def __init__(self) -> None:
        super().__init__()
        self._rows: dict[str, tuple[Notice, QFrame]] = {}
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 0)
        self._column.setSpacing(1)

    @property
    def notices(self) -> list[Notice]:
        return [notice for notice, _ in self._rows.values()]

    def add(self, notice: Notice) -> None:
        topic = notice.topic or notice.text
        self.dismiss(topic)
        if len(self._rows) == MOST_SHOWN:
            self.dismiss(min(self._rows, key=lambda shown: self._rows[shown][0].level == "error"))
        row = QFrame()
        row.setObjectName(notice.level)
        text = theme.label(notice.text, wrap=True)
        text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        text.setMinimumWidth(1)  # a long path must not widen the window
        close = QToolButton()
        close.setObjectName("flat")
        close.setIcon(theme.icon("cross"))
        close.setToolTip("Dismiss (Esc)")
        close.clicked.connect(lambda: self.dismiss(topic))
        line = QHBoxLayout(row)
        line.setContentsMargins(12, 4, 6, 4)
        line.addWidget(text, 1)
        line.addWidget(close)
        if notice.level == "info":
            timer = QTimer(row)
            timer.timeout.connect(close.click)
            timer.start(INFO_SHOWN_S * 1000)
        self._column.addWidget(row)
        self._rows[topic] = notice, row

    def dismiss(self, topic: str) -> None:
        if topic in self._rows:
            row = self._rows.pop(topic)[1]
            row.hide()
            row.deleteLater()

    def clear(self) -> None:
        for topic in list(self._rows):
            self.dismiss(topic)
