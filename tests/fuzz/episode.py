"""One fuzzing episode: seeded random actions on one window, invariant checks, and a full undo."""

import random
import traceback

from PySide6.QtCore import QEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from gui.runtime.tuning import PaintThrottle, schedule_heap_trim_on_each_change
from gui.shell.window import MainWindow
from tests.fuzz import checks
from tests.fuzz.actions import choose_initial_state, close_popups, perform_random_action, run_until_idle

# Below the undo limit.
EPISODE_STEP_COUNT = 200
# The probability that the next action starts without waiting for jobs and animations.
_SKIP_WAIT_PROBABILITY = 0.15
_UP_TO_DATE_CHECK_INTERVAL, _FINITE_CHECK_INTERVAL = 40, 5


def open_window(state):
    window = MainWindow(state, False, "light")
    window.resize(1280, 720)
    PaintThrottle(window)
    schedule_heap_trim_on_each_change(window.store, window.store.changed, lambda: window.store.is_busy)
    window.show()
    QTest.qWaitForWindowExposed(window)
    window.activateWindow()
    return window


def run_episode(seed, step_count=EPISODE_STEP_COUNT, initial_state=None, on_action=None):
    """Run `step_count` random actions from `seed`. Return a failure report with the last actions, or ""."""
    rng, action_log = random.Random(seed), []

    def log_action(description):
        action_log.append(f"{step:4}  {description}")
        if on_action:
            on_action(action_log[-1])

    step = 0
    with checks.capture_failures() as failures:
        if initial_state is None:
            initial_state, name = choose_initial_state(rng)
            log_action(f"open {name}")
        window = open_window(initial_state)
        try:
            while step < step_count and not failures:
                step += 1
                # Each step has its own generator, so that a change in one action does not shift the later
                # ones.
                rng = random.Random(f"{seed} {step}")
                skips_wait = rng.random() < _SKIP_WAIT_PROBABILITY
                perform_random_action(window, rng, log_action)
                if not skips_wait:
                    run_until_idle(window)
                if step % _FINITE_CHECK_INTERVAL == 0:
                    checks.check_finite_values(window)
                if step % _UP_TO_DATE_CHECK_INTERVAL == 0:
                    checks.check_up_to_date(window)
            if not failures:
                checks.check_undo(window, initial_state)
                checks.check_up_to_date(window)
        except Exception:
            failures.append(traceback.format_exc())
        state = window.store.state
        _close_window(window)
    if not failures:
        return ""
    context = (
        f"{state.source.title[:24]}, {state.method.estimator_name}, {state.noise.kind}, "
        f"{state.display.layout}"
    )
    return "\n".join(
        [f"Seed {seed}, step {step} ({context}). The last moves:", *action_log[-8:], failures[0]]
    )


def _close_window(window):
    close_popups()
    if window.talk_controller.presenter:
        window.talk_controller.presenter.close()
    window.close()
    for owner in (window, window.store):
        owner.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
