"""The speaker's notes are never visible on the audience's display."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

PROJECT_DIRECTORY = Path(__file__).parents[3]


@pytest.mark.parametrize(
    ("scenario", "projector_x"),
    [
        ("start_and_swap", 1280),
        ("ignored_request", 1280),
        ("displaced_window", 1280),
        ("unplugged_display", 1280),
        ("mirrored_display", 0),
    ],
)
def test_notes_stay_off_the_audience_display(tmp_path, scenario, projector_x):
    """In a subprocess, because Qt reads the screen configuration only at start-up."""
    screens = [
        {"name": name, "x": x, "y": 0, "width": 1280, "height": 720}
        for name, x in (("laptop", 0), ("projector", projector_x))
    ]
    (tmp_path / "screens.json").write_text(json.dumps({"screens": screens, "windowFrameMargins": False}))
    environment = os.environ | {
        "QT_QPA_PLATFORM": "offscreen:configfile=screens.json",
        "PYTHONPATH": str(PROJECT_DIRECTORY),
    }
    command = [sys.executable, Path(__file__).with_name("display_scenarios.py"), scenario]
    result = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stderr
