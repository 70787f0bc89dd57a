from hypothesis import given
from hypothesis import strategies as st

from core.util.elision import elide_around_indices, find_distinguishing_indices

LABEL_SETS = st.sets(st.text("ab ", min_size=1, max_size=8), min_size=1, max_size=8)


def elide_all(labels, max_length):
    return [
        elide_around_indices(
            label, find_distinguishing_indices(label, sorted(labels)), lambda text: len(text) <= max_length
        )
        for label in labels
    ]


@given(LABEL_SETS)
def test_indices_match_a_pairwise_comparison(labels):
    for label in labels:
        first_differences = {
            next((i for i in range(len(label)) if label[i] != other[i : i + 1]), None) for other in labels
        }
        assert find_distinguishing_indices(label, sorted(labels)) == sorted(first_differences - {None})


@given(st.sets(st.tuples(st.sampled_from("ABC"), st.integers(0, 30)), min_size=1, max_size=20))
def test_labels_that_differ_only_far_from_their_start_stay_distinct(keys):
    labels = [f"treatment of the patient {letter} × measurement number {n:02}" for letter, n in keys]
    elided = elide_all(labels, 13)
    assert len(set(elided)) == len(labels) and max(map(len, elided)) <= 13


def test_elision_keeps_the_start_and_the_differing_word():
    labels = ["Region of sale North", "Region of sale Nowhere", "Region of sale South"]
    assert elide_all(labels, 12) == ["Region…North", "Regi…Nowher…", "Region…South"]
    assert elide_all(labels, 40) == labels
