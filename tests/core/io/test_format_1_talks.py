"""The talks that were shipped in format 1. These files are never regenerated: users have copies."""

import json
import zipfile
from pathlib import Path

import pytest

from core.io.project.document import load_document, save_document
from core.workspace.analysis import compute_least_squares

TALK_DIRECTORY = Path(__file__).parents[2] / "samples" / "format-1-talks"
SCENE_COUNTS = {"1-least-squares": 14, "2-estimates": 10, "3-many-predictors": 11, "signal": 6, "beta": 5}


def get_scene_texts(state):
    return [(scene.title, scene.caption, scene.notes) for scene in state.scenes]


@pytest.mark.parametrize(("name", "scene_count"), SCENE_COUNTS.items())
def test_format_1_talk_opens_with_every_scene(name, scene_count, tmp_path):
    path = TALK_DIRECTORY / f"{name}.plumb"
    with zipfile.ZipFile(path) as archive:
        members = [
            json.loads(archive.read(member)) for member in archive.namelist() if member.endswith(".json")
        ]
    stored_json = json.dumps(members)

    state = load_document(path)

    assert len(state.scenes) == scene_count
    for scene, texts in zip(state.scenes, get_scene_texts(state), strict=True):
        assert scene.title and scene.notes
        assert all(json.dumps(text) in stored_json for text in texts if text)
        assert compute_least_squares(scene.state).n > 0
    save_document(state, tmp_path / "copy.plumb")
    assert get_scene_texts(load_document(tmp_path / "copy.plumb")) == get_scene_texts(state)
