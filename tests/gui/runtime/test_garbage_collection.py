import gc
import os
import subprocess
import sys
import threading
import weakref

import pytest

from gui.runtime.garbage_collection import suspend_garbage_collection

# Without collection restricted to the GUI thread, this script ends in a segmentation fault.
RACE_SCRIPT = """
import gc, sys, threading, time
from PySide6.QtCore import QRectF
from gui.app import get_or_create_application

app, rect = get_or_create_application("-platform", "offscreen"), QRectF(9, 9, 1, 1)
gc.freeze()
gc.collect()  # Or full collections would be put off, for the sake of all that was imported.
gc.set_threshold(1, 0, 0)
sys.setswitchinterval(1e-5)

def allocate():
    while True:
        kept = [[] for _ in range(100)]
        time.sleep(1e-6)

threading.Thread(target=allocate, daemon=True).start()
for _ in range(100_000):
    any(rect.intersects(QRectF(0, 0, side, side)) for side in range(9))
    app.processEvents()
"""


class ReferenceCycle:
    def __init__(self):
        self.self_reference = self


def create_garbage():
    """Create enough unreachable cycles to make a collection due, and return a weak reference to one."""
    cycles = [ReferenceCycle() for _ in range(3 * gc.get_threshold()[0])]
    return weakref.ref(cycles[0])


@pytest.fixture
def collection_threads(qapp):
    """A list that receives the thread of each garbage collection."""
    threads = []
    gc.callbacks.append(lambda *_: threads.append(threading.current_thread()))
    yield threads
    gc.callbacks.pop()


def test_a_workers_garbage_is_collected_on_the_gui_thread(qtbot, collection_threads):
    references = []
    worker = threading.Thread(target=lambda: references.append(create_garbage()))
    worker.start()
    worker.join()
    assert references[0]() and not collection_threads
    qtbot.waitUntil(lambda: references[0]() is None)
    assert set(collection_threads) == {threading.main_thread()}


def test_nothing_is_collected_while_a_worker_draws(qtbot):
    with suspend_garbage_collection():
        reference = create_garbage()
        qtbot.wait(5)
        assert reference()
    qtbot.waitUntil(lambda: reference() is None)


def test_freeing_qt_values_in_a_generator_beside_a_busy_thread_does_not_crash():
    environment = os.environ | {"PYTHONMALLOC": "debug"}
    assert subprocess.run([sys.executable, "-c", RACE_SCRIPT], env=environment, timeout=120).returncode == 0
