"""Play, pause, seek and speed, for a recording."""

import math

from PyQt5.QtCore import QSize, Qt, pyqtSignal
from PyQt5.QtGui import QMouseEvent
from PyQt5.QtWidgets import QAction, QComboBox, QFrame, QHBoxLayout, QSlider, QStyle, QToolButton

from rtdoa.audio.stream import clock_text
from rtdoa.gui import theme
from rtdoa.gui.state import State

SPEEDS = (0.25, 0.5, 1.0, 2.0, 4.0)
_TICKS_PER_S = 100


class _SeekBar(QSlider):
    """A click anywhere on it takes the handle there."""

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.setValue(QStyle.sliderValueFromPosition(0, self.maximum(), event.x() - 7, self.width() - 14))
        super().mousePressEvent(event)


class Transport(QFrame):
    sought = pyqtSignal(float)
    speed_chosen = pyqtSignal(float)

    def __init__(self, play: QAction) -> None:
        super().__init__()
        self.setObjectName("bar")
        self._duration = 0.0
        button = QToolButton()
        button.setDefaultAction(play)
        self.bar = _SeekBar(Qt.Orientation.Horizontal)
        self.bar.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.bar.setAccessibleName("Position")
        self.bar.sliderReleased.connect(lambda: self.sought.emit(self.bar.value() / _TICKS_PER_S))
        self.time = theme.label()
        self.time.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.speed = QComboBox()
        self.speed.addItems(f"{speed:g}\N{MULTIPLICATION SIGN}" for speed in SPEEDS)
        self.speed.setToolTip("Speed ([ and ])")
        self.speed.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.speed.activated.connect(lambda index: self.speed_chosen.emit(SPEEDS[index]))
        row = QHBoxLayout(self)
        row.setContentsMargins(12, 6, 12, 6)
        row.setSpacing(10)
        for widget in (button, self.bar, self.time, self.speed):
            row.addWidget(widget, int(widget is self.bar))

    def show_state(self, state: State) -> None:
        self.setVisible(state.player is not None)
        self.speed.setCurrentIndex(SPEEDS.index(state.speed))
        if state.player:
            self._duration = state.player.recording.duration
            self.bar.setMaximum(math.ceil(self._duration * _TICKS_PER_S))
            self.time.setFixedSize(self.fontMetrics().size(0, self._time_text(self._duration)) + QSize(12, 0))

    def show_position(self, seconds: float) -> None:
        if not self.bar.isSliderDown():
            self.bar.setValue(round(seconds * _TICKS_PER_S))
        self.time.setText(self._time_text(self.bar.value() / _TICKS_PER_S))

    def _time_text(self, seconds: float) -> str:
        return " / ".join(
            f"{clock_text(time)}.{int(time * 10) % 10}" for time in (min(seconds, self._duration), self._duration)
        )
