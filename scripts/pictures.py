"""Record a picture of every layout and shipped scene, or compare two recordings pixel by pixel.

    python scripts/pictures.py record DIRECTORY
    python scripts/pictures.py compare EXPECTED_DIRECTORY ACTUAL_DIRECTORY

Record before and after a refactoring, on one machine: fonts and processors change pixels.
"""

import argparse
import contextlib
import io
import sys
from collections.abc import Iterator
from pathlib import Path

from PIL import Image, ImageChops

from core.io.project.document import load_document
from gui.store.layouts import LAYOUTS
from main import main

_TALK_DIRECTORY = Path(__file__).parents[1] / "resources" / "talks"
# Each of these models is drawn in every layout.
_MODELS = {
    "textbook": ["--example", "textbook"],
    "mtcars": ["--example", "mtcars", "--formula", "mpg ~ wt + hp + factor(cyl)", "--theme", "dark"],
    "student-t": ["--example", "mtcars", "--noise", "student-t"],
    "ridge": ["--example", "diabetes", "--method", "ridge"],
}
# Each of these is drawn in `_VARIANT_LAYOUTS` only.
_VARIANTS = {
    "laplace": ["--example", "cars", "--noise", "laplace"],
    "weights": ["--example", "engel", "--weights", "1/income^2"],
    "hold": ["--example", "mtcars", "--formula", "mpg ~ wt + hp", "--hold", "wt=-3", "--errors", "hc3"],
    "lasso": ["--example", "diabetes", "--method", "lasso"],
    "subset": ["--example", "diabetes", "--method", "subset"],
    "pls": ["--example", "diabetes", "--method", "pls"],
}
_VARIANT_LAYOUTS = ("Overview", "Derivation", "Effects", "Predict")


def iter_render_arguments() -> Iterator[tuple[str, list[str]]]:
    """Yield each picture's file stem and its arguments to `plumbline render`."""
    for models, layouts in ((_MODELS, LAYOUTS), (_VARIANTS, _VARIANT_LAYOUTS)):
        for model, arguments in models.items():
            for layout in layouts:
                yield f"{model}-{layout}", [*arguments, "--view", "window", "--layout", layout]
    for path in sorted(_TALK_DIRECTORY.glob("*.plumb")):
        for number in range(1, len(load_document(path).scenes) + 1):
            yield f"{path.stem}-{number:02}", [str(path), "--scene", str(number)]


def record_pictures(directory: Path) -> int:
    """Write every picture to `directory`, and return the number that failed to render."""
    directory.mkdir(parents=True, exist_ok=True)
    failure_count = 0
    for stem, arguments in iter_render_arguments():
        with contextlib.redirect_stderr(io.StringIO()) as messages:
            status = main(["render", *arguments, "-o", str(directory / f"{stem}.png")])
        if status:
            failure_count += 1
            print(f"{stem}: {messages.getvalue().strip()}")
    return failure_count


def compare_pictures(expected_directory: Path, actual_directory: Path) -> int:
    """Print the bounding box of each difference, and return the number of pictures that differ."""
    expected_paths = sorted(expected_directory.glob("*.png"))
    difference_count = 0
    for expected_path in expected_paths:
        actual_path = actual_directory / expected_path.name
        if actual_path.exists():
            expected, actual = (Image.open(path).convert("RGB") for path in (expected_path, actual_path))
            difference: object = ImageChops.difference(expected, actual).getbbox()
        else:
            difference = "missing"
        if difference:
            difference_count += 1
            print(f"{expected_path.name}: {difference}")
    print(f"{difference_count} of {len(expected_paths)} pictures differ.")
    return difference_count


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    commands.add_parser("record").add_argument("directories", type=Path, nargs=1)
    commands.add_parser("compare").add_argument("directories", type=Path, nargs=2)
    commands.choices["record"].set_defaults(run=record_pictures)
    commands.choices["compare"].set_defaults(run=compare_pictures)
    options = parser.parse_args()
    sys.exit(bool(options.run(*options.directories)))
