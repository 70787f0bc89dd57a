"""Smoke test that opens the window, every example and every talk of an installed Plumbline.

Run by scripts/check-install.
"""

import logging
import sys
from pathlib import Path

from PySide6.QtTest import QTest

import core
from core.workspace.examples import EXAMPLES
from core.workspace.initial_state import create_example_state
from core.workspace.talk.bundled import TALKS
from gui.app import get_or_create_application
from gui.plotting.view_registry import VIEWS
from gui.shell.window import MainWindow


class ErrorCollector(logging.Handler):
    """A logging handler that appends each formatted record to `errors`."""

    def emit(self, record):
        errors.append(self.format(record))


def wait_until_idle():
    QTest.qWait(30)
    while window.store.jobs.is_busy:
        QTest.qWait(30)


assert Path(sys.prefix).resolve() in Path(core.__file__).resolve().parents, "this is not an installed copy"
errors = []
logging.getLogger("plumbline").addHandler(ErrorCollector())
sys.excepthook = lambda error_type, error, traceback: (
    errors.append(error),
    sys.__excepthook__(error_type, error, traceback),
)
get_or_create_application()
window = MainWindow(create_example_state("textbook"))
window.store.failed.connect(errors.append)
window.show()
assert QTest.qWaitForWindowExposed(window)
assert all(spec.import_view_class() for spec in VIEWS.values())
for name, example in EXAMPLES.items():
    window.files.confirm_and_replace_data(create_example_state(name), "Open")
    wait_until_idle()
    assert example.title in window.windowTitle()
for name in TALKS:
    window.commands[f"talk {name}"].trigger()
    wait_until_idle()
    window.commands["present"].trigger()
    presenter = window.talk_controller.presenter
    assert QTest.qWaitForWindowExposed(presenter) and presenter.talk.scenes is window.store.state.scenes
    presenter.close()
window.close()
assert not errors, ascii(errors)
print(f"The installed copy opened its window, {len(EXAMPLES)} examples and {len(TALKS)} talks.")
