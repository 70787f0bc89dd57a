"""Groups of missing-value codes in which a code occurs only once."""

import numpy as np
import pytest

from core.data.readers.sentinels import find_suspected_missing_codes


@pytest.mark.parametrize(
    ("scale", "codes"),
    [
        (range(11), [-9, -8, -7]),
        (range(11), [-9, -9, -9, -8]),
        (range(1, 6), [8, 9, 9, 9]),
        (range(18, 71), [98, 99, 99, 99]),
    ],
)
def test_a_code_that_occurs_once_is_found_with_its_group(scale, codes):
    values = np.array([*scale, *scale, *codes], dtype=float)
    assert find_suspected_missing_codes(values) == sorted(set(codes))


def test_negative_values_on_a_continuous_scale_are_not_codes():
    assert find_suspected_missing_codes(np.array([-9, -8, -7, -5, -2, 0, 1, 1, 3, 4, 8], dtype=float)) == []
