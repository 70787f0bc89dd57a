import itertools

import pytest
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication, QWidget

from gui.runtime import tuning
from gui.runtime.job import Job
from gui.runtime.runner import JobRunner


class PaintCountingWidget(QWidget):
    paint_count = 0

    def paintEvent(self, event):
        self.paint_count += 1


@pytest.mark.parametrize(("seconds", "expected_counts"), [(0.001, [1, 2, 3, 4]), (1.0, [0, 1, 1, 2])])
def test_a_paint_is_deferred_by_one_iteration_after_a_slow_change(
    qtbot, monkeypatch, seconds, expected_counts
):
    window = PaintCountingWidget()
    qtbot.addWidget(window)
    window.show()
    qtbot.waitUntil(lambda: window.paint_count > 0)
    monkeypatch.setattr(tuning, "thread_time", itertools.count(0, seconds).__next__)
    tuning.PaintThrottle(window)
    window.paint_count, counts = 0, []
    for _ in expected_counts:
        window.update()
        QApplication.sendPostedEvents(window, QEvent.Type.UpdateRequest)
        counts.append(window.paint_count)
    assert counts == expected_counts


def test_a_paused_worker_blocks_at_its_progress_report(window, monkeypatch):
    monkeypatch.setattr(tuning, "_PAUSE_TIMEOUT_SECONDS", 30)
    job, runner = Job("", "", lambda progress: progress(0.5)), JobRunner(window)
    with tuning.pause_workers():
        runner.submit_replacing_queued_job(job)
        job.join(0.05)
        assert job.progress == 0
    runner.wait_and_deliver_result()
    assert job.progress == 0.5


def test_a_slow_paint_is_deferred_past_a_long_iteration(window, qtbot, monkeypatch):
    tuning.PaintThrottle(window)
    surface = window.view_grid.views["plane"].canvas.surface_2d
    previous_image = surface.grab().toImage()
    monkeypatch.setattr(tuning, "perf_counter", itertools.count(1e9).__next__)
    paint_calls, original_paint = [], surface._painter.paint
    monkeypatch.setattr(
        surface._painter, "paint", lambda *args: (paint_calls.append(1), original_paint(*args))
    )
    window.commands["resample"].trigger()
    surface.repaint()
    assert not paint_calls
    qtbot.waitUntil(lambda: bool(paint_calls))
    assert surface.grab().toImage() != previous_image
