"""Conversion of flat settings to records and back.

Each field is named explicitly: copying by reflection would tie the records' identifiers to the State's.
"""

from core.data.generator import GeneratorParameters
from core.data.overlay import RowSet
from core.data.readers.options import ReadOptions
from core.io.project import records
from core.workspace.state import AxisLimits, Camera, Display, LayoutOverride, Scene, State


def pack_generator_parameters(parameters: GeneratorParameters) -> records.GeneratorParameters:
    return records.GeneratorParameters(
        row_count=parameters.row_count,
        intercept=parameters.intercept,
        slopes=parameters.slopes,
        sigma=parameters.sigma,
        seed=parameters.seed,
        curvature=parameters.curvature,
        heteroscedasticity=parameters.heteroscedasticity,
        tail_weight=parameters.tails,
        skew=parameters.skew,
        outlier_fraction=parameters.outliers,
        autocorrelation=parameters.autocorrelation,
        correlation=parameters.correlation,
        irrelevant_count=parameters.irrelevant_count,
    )


def unpack_generator_parameters(record: records.GeneratorParameters) -> GeneratorParameters:
    return GeneratorParameters(
        row_count=record.row_count,
        intercept=record.intercept,
        slopes=record.slopes,
        sigma=record.sigma,
        seed=record.seed,
        curvature=record.curvature,
        heteroscedasticity=record.heteroscedasticity,
        tails=record.tail_weight,
        skew=record.skew,
        outliers=record.outlier_fraction,
        autocorrelation=record.autocorrelation,
        correlation=record.correlation,
        irrelevant_count=record.irrelevant_count,
    )


def pack_read_options(options: ReadOptions) -> records.ReadOptions:
    return records.ReadOptions(
        sheet=options.sheet,
        header_row=options.header_row,
        separator=options.separator,
        decimal=options.decimal,
        encoding=options.encoding,
        date_order=options.date_order,
        types=options.types,
    )


def unpack_read_options(record: records.ReadOptions) -> ReadOptions:
    return ReadOptions(
        sheet=record.sheet,
        header_row=record.header_row,
        separator=record.separator,
        decimal=record.decimal,
        encoding=record.encoding,
        date_order=record.date_order,
        types=record.types,
    )


def pack_display(display: Display, selection: records.MemberNames) -> records.Display:
    cameras = {
        view: records.Camera(azimuth=camera.azimuth, elevation=camera.elevation, zoom=camera.zoom)
        for view, camera in sorted(display.cameras.items())
    }
    axis_limits = {
        plot: tuple(
            records.AxisLimits(axis=item.axis, quantity=item.quantity, bounds=item.bounds, is_log=item.is_log)
            for item in limits
        )
        for plot, limits in sorted(display.axis_limits.items())
    }
    layout_overrides = {
        layout: records.LayoutOverride(
            views=override.views,
            column_edges=override.column_edges,
            row_edges=override.row_edges,
            is_side_bar_folded=override.is_side_bar_folded,
        )
        for layout, override in sorted(display.layout_overrides.items())
    }
    return records.Display(
        best_fit=display.best_fit,
        truth=display.truth,
        residuals=display.residuals,
        density_curves=display.density_curves,
        stems=display.stems,
        bin_count=display.bin_count,
        plane_predictors=display.plane_predictors,
        plane_is_line=display.plane_is_line,
        density_predictor=display.density_predictor,
        fixed_predictor_values=dict(sorted(display.fixed_predictor_values.items())),
        slice_position=display.slice_fraction,
        textbook_style=display.textbook_style,
        cameras=cameras,
        axis_limits=axis_limits,
        measurement=display.measurement,
        layout=display.layout,
        maximized_view=display.maximized_view,
        layout_overrides=layout_overrides,
        options=dict(sorted(display.options.items())),
        table=display.table,
        selection=selection,
        editing=display.editing,
    )


def unpack_display(record: records.Display, selection: RowSet) -> Display:
    cameras = {
        view: Camera(azimuth=camera.azimuth, elevation=camera.elevation, zoom=camera.zoom)
        for view, camera in record.cameras.items()
    }
    axis_limits = {
        plot: tuple(
            AxisLimits(axis=item.axis, quantity=item.quantity, bounds=item.bounds, is_log=item.is_log)
            for item in limits
        )
        for plot, limits in record.axis_limits.items()
    }
    layout_overrides = {
        layout: LayoutOverride(
            views=override.views,
            column_edges=override.column_edges,
            row_edges=override.row_edges,
            is_side_bar_folded=override.is_side_bar_folded,
        )
        for layout, override in record.layout_overrides.items()
    }
    return Display(
        best_fit=record.best_fit,
        truth=record.truth,
        residuals=record.residuals,
        density_curves=record.density_curves,
        stems=record.stems,
        bin_count=record.bin_count,
        plane_predictors=record.plane_predictors,
        plane_is_line=record.plane_is_line,
        density_predictor=record.density_predictor,
        fixed_predictor_values=record.fixed_predictor_values,
        slice_fraction=record.slice_position,
        textbook_style=record.textbook_style,
        cameras=cameras,
        axis_limits=axis_limits,
        measurement=record.measurement,
        layout=record.layout,
        maximized_view=record.maximized_view,
        layout_overrides=layout_overrides,
        options=record.options,
        table=record.table,
        selection=selection,
        editing=record.editing,
    )


def pack_scene(scene: Scene, state: records.State) -> records.Scene:
    return records.Scene(
        title=scene.title,
        caption=scene.caption,
        notes=scene.notes,
        views=scene.views,
        sliders=scene.sliders,
        cues=scene.cues,
        footer=scene.footer,
        inherits=scene.inherits_state,
        rotates=scene.auto_rotates,
        state=state,
    )


def unpack_scene(record: records.Scene, state: State) -> Scene:
    return Scene(
        title=record.title,
        caption=record.caption,
        notes=record.notes,
        views=record.views,
        sliders=record.sliders,
        cues=record.cues,
        footer=record.footer,
        inherits_state=record.inherits,
        auto_rotates=record.rotates,
        state=state,
    )
