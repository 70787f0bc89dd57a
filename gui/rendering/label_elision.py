"""Elision of labels that are shown together."""

from collections import Counter
from collections.abc import Sequence

from core.util.elision import elide_around_indices, find_distinguishing_indices
from gui.rendering import text
from gui.style.theme import FontSpec


def elide_labels_distinctly(labels: Sequence[str], font: FontSpec, max_width: float) -> list[str]:
    """Return `labels` elided to `max_width`. Those that would become equal keep the part that differs."""

    def is_short_enough(candidate: str) -> bool:
        return text.measure_string_width(candidate, font) <= max_width

    def elide_around_last_difference(label: str) -> str:
        indices = find_distinguishing_indices(label, sorted_labels)[-1:]
        # A level keeps its opening bracket.
        indices = [index - label[:index].endswith("[") for index in indices]
        return elide_around_indices(label, indices, is_short_enough)

    elided_labels = [text.elide_to_width(label, font, max_width) for label in labels]
    counts, sorted_labels = Counter(elided_labels), sorted(labels)
    return [
        elide_around_last_difference(label) if counts[elided] > 1 else elided
        for label, elided in zip(labels, elided_labels, strict=True)
    ]
