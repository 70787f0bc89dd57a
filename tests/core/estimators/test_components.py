from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings

from core.estimators.methods.components import Pcr, Pls
from core.estimators.methods.method import Method, MethodKind
from core.estimators.methods.tuning import RegularizedFit
from core.workspace.analysis import compute_least_squares
from tests.core.estimators.test_subsets import build_problem, load_case_data, load_cases
from tests.core.support import assert_allclose, generate_data, make_state, seeds


def test_components_match_the_pls_package(shared_directory):
    for case in load_cases(shared_directory, "components"):
        X, y = load_case_data(shared_directory, case)
        problem, method = build_problem(X, y), Method(MethodKind(case["method"]))
        if case["scaling"] == "centred only":
            problem = replace(
                problem,
                z=problem.z * X.std(axis=0),
                scale_factors=problem.scale_factors * X.std(axis=0),
                cache={},
            )
        components = method.path_estimator.get_or_compute_component_path(problem)
        assert_allclose(
            components.variance_fractions[: len(case["x_variance_fraction"])], case["x_variance_fraction"], 8
        )
        for expected in case["fits"]:
            regularized = RegularizedFit(
                method,
                compute_least_squares(make_state(X, y)),
                problem,
                components.slopes[expected["components"]],
            )
            assert_allclose(regularized.coefficients, expected["coefficients"], 7)
            assert_allclose(regularized.residual_norm**2, expected["rss"], 8)


@pytest.mark.parametrize("estimator", [Pcr(), Pls()])
@settings(max_examples=20)
@given(seeds)
def test_all_components_give_the_minimum_norm_least_squares_fit(estimator, seed):
    X, y = generate_data(seed, 4 + seed % 30, 1 + seed % 13)
    components = estimator.get_or_compute_component_path(build_problem(X, y))
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    assert_allclose(components.slopes[-1], np.linalg.lstsq(Z, y - y.mean(), rcond=1e-10)[0], 8, 1e-10)
    assert_allclose(
        components.directions @ components.directions.T,
        np.eye(len(components.variance_fractions)),
        atol=1e-10,
    )
    assert_allclose(components.variance_fractions.sum(), 1)


def test_pls_needs_one_component_for_orthogonal_predictors():
    X = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1.0]])
    components = Pls().get_or_compute_component_path(build_problem(X, X @ [2, 3] + X.prod(axis=1)))
    assert_allclose(components.slopes, [[0, 0], [2, 3], [2, 3]])
