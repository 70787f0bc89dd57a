"""Elision of labels that have to remain distinguishable from each other."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import groupby

_ELLIPSIS = "…"
_MAX_LABEL_LENGTH = 400
# If a label differs from another this near the start of a word, the word is shown from its start.
_MAX_WORD_PREFIX_LENGTH = 3


def find_distinguishing_indices(label: str, sorted_labels: Sequence[str]) -> list[int]:
    """Return each index at which `label` first differs from another of `sorted_labels`."""
    indices, start, stop = [], 0, len(sorted_labels)
    for index in range(min(len(label), _MAX_LABEL_LENGTH)):

        def get_character(other: str, index: int = index) -> str:
            return other[index : index + 1]

        match_count = stop - start
        start = bisect_left(sorted_labels, label[index], start, stop, key=get_character)
        stop = bisect_right(sorted_labels, label[index], start, stop, key=get_character)
        if stop - start < match_count:
            indices.append(index)
    return indices


def elide_around_indices(label: str, indices: Sequence[int], is_short_enough: Callable[[str], bool]) -> str:
    """Return the longest accepted elision of `label` that keeps its start and its characters at `indices`.

    If `is_short_enough` accepts none, return the shortest.
    """
    label = label[:_MAX_LABEL_LENGTH]
    anchors = sorted({0, *indices, *(_find_nearby_word_start(label, index) for index in indices)})
    # The distance of each character from the last anchor. The most distant ones are dropped first.
    distances = [index - anchors[bisect_right(anchors, index) - 1] for index in range(len(label))]

    def build_elided_label(run_length: int) -> str:
        runs = groupby(zip(label, distances, strict=True), key=lambda item: item[1] < run_length)
        return "".join(
            "".join(character for character, _ in run) if is_kept else _ELLIPSIS for is_kept, run in runs
        )

    run_lengths = range(1, len(label) + 1)
    accepted_count = bisect_left(run_lengths, True, key=lambda n: not is_short_enough(build_elided_label(n)))
    return build_elided_label(max(accepted_count, 1))


def _find_nearby_word_start(label: str, index: int) -> int:
    for start in range(index, max(index - _MAX_WORD_PREFIX_LENGTH - 1, 0), -1):
        if not label[start - 1].isalnum():
            return start
    return index
