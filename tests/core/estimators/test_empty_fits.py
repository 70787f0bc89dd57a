from dataclasses import replace

import numpy as np

from core.estimators.fit.noise import Noise
from core.workspace import changes
from core.workspace.analysis import is_analysis_within_frame_budget
from core.workspace.initial_state import create_example_state
from core.workspace.snapshot import build_snapshot


def test_drawing_the_old_state_does_not_evict_a_cached_no_rows_result():
    """Otherwise the store would resubmit the job to the worker indefinitely."""
    displayed = changes.with_rows_excluded(create_example_state("textbook"), np.arange(40))
    requested = replace(displayed, noise=Noise("laplace"))
    build_snapshot(requested)
    build_snapshot(displayed)
    assert is_analysis_within_frame_budget(requested)
