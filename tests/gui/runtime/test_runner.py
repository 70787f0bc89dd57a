import gc
import subprocess
import sys
import weakref
from threading import Event
from unittest.mock import Mock

import numpy as np
import pytest
from PySide6.QtCore import QObject

from core.util.errors import Cancelled, InputError
from gui.runtime.job import Job, start_job_without_runner
from gui.runtime.runner import JobRunner


@pytest.fixture
def runner(qapp):
    owner = QObject()
    yield JobRunner(owner)


def test_running_job_finishes_and_only_the_newest_follows(runner):
    release, results = Event(), []
    for key in "abc":
        runner.submit_replacing_queued_job(
            Job(key, "", lambda _, key=key: release.wait(30) and key, results.append)
        )
    release.set()
    while runner.active_job:
        runner.wait_and_deliver_result()
    assert results == ["a", "c"]


def test_cancelled_job_delivers_nothing(runner):
    release, callback = Event(), Mock()
    runner.submit_replacing_queued_job(Job("", "", lambda _: release.wait(30), callback, callback))
    assert runner.call_after_active_job_succeeds(callback)
    runner.cancel_running_and_queued_jobs()
    release.set()
    runner.wait_and_deliver_result()
    assert not callback.called and not runner.call_after_active_job_succeeds(callback)


@pytest.mark.parametrize("error_type", [None, InputError, Cancelled])
def test_finished_job_frees_its_arrays_without_a_collection(runner, request, error_type):
    references, messages = [], []
    if gc.isenabled():
        gc.disable()
        request.addfinalizer(gc.enable)

    def compute(progress):
        references.append(weakref.ref(array := np.zeros(3)))
        if error_type:
            raise error_type("Bad input.")
        return array

    runner.submit_replacing_queued_job(Job("", "", compute, on_failure=messages.append))
    runner.wait_and_deliver_result()
    assert references[0]() is None
    assert messages == (["Bad input."] if error_type is InputError else [])


def test_unowned_job_returns_its_result_or_raises():
    assert start_job_without_runner(lambda _: 3).wait_for_result(Mock()) == 3
    with pytest.raises(InputError, match="Bad input"):
        start_job_without_runner(Mock(side_effect=InputError("Bad input."))).wait_for_result(Mock())


def test_unowned_job_needs_no_qt_and_is_cancelled_at_exit(pytestconfig):
    script = """
import sys
from gui.runtime.job import start_job_without_runner
def compute(progress):
    try:
        while True:
            progress(0)
    finally:
        print("cancelled", "PySide6" in sys.modules)
start_job_without_runner(compute)
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=pytestconfig.rootpath, text=True)
    assert output.split() == ["cancelled", "False"]
