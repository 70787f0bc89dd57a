"""Storage of pinned fits: their inputs are saved, and they are refitted on load."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from core.data.overlay import RowSet
from core.data.table import Column, Table
from core.estimators.fit.location_scale import fit_mean_and_scale, refit_mean_and_scale
from core.estimators.fit.result import Fit
from core.io.project import records
from core.io.project.models import parse_fraction_strings, unpack_model
from core.io.project.records import CorruptDocumentError
from core.model.basis import GaussianRbfBasis, SplineBasis
from core.model.conditioning import ConditionedBasis
from core.model.design import Design
from core.model.expression import evaluate_expression
from core.model.features import get_expression_without_power
from core.model.terms import Spline
from core.util.arrays import Progress, Vector, build_step_progress_callback


def is_design_row_subset_of_table(table: Table, design: Design) -> bool:
    """Return whether the columns of `design` are rows of `table`, and so need no separate storage."""
    rows, table_columns = design.table_rows, {column.name: column for column in table.columns}

    def is_column_equal_to_table_rows(name: str, design_column: Column) -> bool:
        column = table_columns.get(name)
        return (
            column is not None
            and (column.kind, column.unit, column.levels)
            == (design_column.kind, design_column.unit, design_column.levels)
            and np.array_equal(column.values if rows is None else column.values[rows], design_column.values)
        )

    is_in_range = rows is None or rows[-1] < table.row_count
    return is_in_range and all(
        is_column_equal_to_table_rows(name, design_column) for name, design_column in design.columns.items()
    )


def get_used_rows_or_empty_if_all(design: Design) -> RowSet:
    """Return the table rows of `design`, or an empty set if it uses every row."""
    return RowSet() if design.table_rows is None else RowSet().with_rows_added_or_removed(design.table_rows)


def get_basis_knots_or_centers(design: Design) -> tuple[tuple[float, ...], ...]:
    """Return the knots or centres of each basis. They may depend on rows that the fit omitted."""
    knots = tuple(
        tuple((basis.knots if isinstance(basis, SplineBasis) else basis.centers).tolist())
        for basis in _list_spline_and_rbf_bases(design)
    )
    return knots + (get_basis_knots_or_centers(design.scale_design) if design.scale_design else ())


def refit_from_saved_record(record: records.Fit, table: Table, used_rows: RowSet, progress: Progress) -> Fit:
    model = unpack_model(record.model)
    rows = np.flatnonzero(used_rows.to_mask(8 * len(used_rows.bits))) if used_rows else None
    # A derived column is stored with its values, because the rows that it was computed from are not.
    columns = {name: replace(table.get_column(str(name)), name=name) for name in model.required_column_names}
    if rows is not None and (
        len(rows) != table.row_count if record.is_row_subset else rows[-1] >= table.row_count
    ):
        raise CorruptDocumentError("a pin has rows that its table lacks")
    if rows is not None and not record.is_row_subset:
        columns = {name: replace(column, values=column.values[rows]) for name, column in columns.items()}
    if not table.row_count or not all(column.is_all_finite for column in columns.values()):
        raise CorruptDocumentError("a pin has empty cells")
    # Placeholder ranges: the stored knots replace the knots computed from them.
    ranges = {
        variable.expression: np.array([0.0, 1.0])
        for term in (*model.terms, *model.scale_terms)
        for variable in term
        if isinstance(variable, Spline)
    }
    design = _rebuild_design_with_saved_knots(Design.from_columns(model, columns, rows, ranges), record.knots)
    fit = fit_mean_and_scale(
        replace(design, omitted_counts=record.omitted_row_counts),
        build_step_progress_callback(progress, 0, 2),
    )
    fixed_values = parse_fraction_strings(record.fixed_coefficients)
    if unknown := fixed_values.keys() - fit.parameter_names:
        raise CorruptDocumentError(f"a pin holds “{min(unknown)}”, which is not in its model")
    return refit_mean_and_scale(
        fit,
        {name: fixed_values[name] for name in fit.parameter_names if name in fixed_values},
        build_step_progress_callback(progress, 1, 2),
    )


def _list_spline_and_rbf_bases(design: Design) -> list[SplineBasis | GaussianRbfBasis]:
    families = dict.fromkeys(
        member.family for feature in design.features for member in feature.basis_functions
    )
    return [family for family in families if isinstance(family, SplineBasis | GaussianRbfBasis)]


def _rebuild_design_with_saved_knots(design: Design, knots: tuple[tuple[float, ...], ...]) -> Design:
    is_ordered = all(list(positions) == sorted(positions) for positions in knots)
    if not is_ordered or list(map(len, knots)) != list(map(len, get_basis_knots_or_centers(design))):
        raise CorruptDocumentError("a pin's knots do not match its model")
    if design.scale_design:
        mean_count = len(_list_spline_and_rbf_bases(design))
        design = replace(
            design, scale_design=_rebuild_design_with_saved_knots(design.scale_design, knots[mean_count:])
        )
        knots = knots[:mean_count]
    if not knots:
        return design
    restored_bases: dict[object, SplineBasis | GaussianRbfBasis] = {
        basis: replace(basis, knots=positions)
        if isinstance(basis, SplineBasis)
        else GaussianRbfBasis(positions)
        for basis, positions in zip(_list_spline_and_rbf_bases(design), map(np.array, knots), strict=True)
    }
    features = [
        replace(
            feature,
            basis_functions=tuple(
                replace(m, family=restored_bases.get(m.family, m.family)) for m in feature.basis_functions
            ),
        )
        for feature in design.features
    ]
    column_values: Mapping[str, Vector] = design.get_predictor_values(slice(None))
    values = {
        base: evaluate_expression(base, column_values)
        for term in design.model.terms
        for base in map(get_expression_without_power, term)
    }
    return replace(design, features=tuple(features), basis=ConditionedBasis.from_features(features, values))
