"""The function of the likelihood that the landscape and the profile plot."""

from enum import StrEnum

from core.workspace.options import LANDSCAPE_SHOWS_RSS, LIKELIHOOD_HEIGHT
from core.workspace.state import State


class HeightKind(StrEnum):
    """In the order of the derivation. The values are those of `LIKELIHOOD_HEIGHT`."""

    LIKELIHOOD = "likelihood"
    LOG_LIKELIHOOD = "log-likelihood"
    NLL = "nll"


def get_height_kind(state: State) -> HeightKind:
    return HeightKind(state.display.get_option(LIKELIHOOD_HEIGHT))


def with_height_kind(state: State, kind: HeightKind) -> State:
    return state.with_option(LIKELIHOOD_HEIGHT, kind.value).without_option(LANDSCAPE_SHOWS_RSS)


def with_next_height_kind(state: State) -> State:
    kinds = list(HeightKind)
    return with_height_kind(state, kinds[(kinds.index(get_height_kind(state)) + 1) % len(kinds)])
