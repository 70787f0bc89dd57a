"""The colours, markers and legend entries of groups of rows, and of the model that is drawn for each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from core.plot_data.point_coloring import RAMP_STEP_COUNT, PointColoring
from core.util.arrays import Index, Matrix
from core.workspace.model_slice import ModelSlice
from core.workspace.slice_groups import SliceGroup
from core.workspace.snapshot import Snapshot
from gui.plotting.legend import LegendEntry
from gui.plotting.marker_shapes import LEVEL_SHAPES
from gui.rendering import text
from gui.rendering.color_ramps import interpolate_hex_color_ramp, mix_colors
from gui.rendering.marks import Mark, Markers, MarkerStyle, Pen
from gui.style import theme
from gui.style.theme import CAPTION

_MAX_KEY_LABEL_WIDTH = 110
_RAMP_WEIGHTS = {False: (0.16, 0.32, 0.5, 0.68, 0.85), True: (0.35, 0.5, 0.68, 0.85, 1.0)}


@dataclass(frozen=True)
class ModelStyle:
    """The colours of the sliders' model in one group."""

    color: str
    # The fill of its density, from the tails to the mode.
    ramp: tuple[str, ...]
    # The colour of the best fit that it is compared with.
    best_fit_color: str


def has_colored_groups(snapshot: Snapshot, model_slice: ModelSlice) -> bool:
    """Return whether each group's model has the colour of its points."""
    return (
        bool(model_slice.grouping_column_name)
        and snapshot.get_color_column_name(model_slice) == model_slice.grouping_column_name
    )


def get_group_model_style(snapshot: Snapshot, model_slice: ModelSlice, group: SliceGroup) -> ModelStyle:
    colors = theme.current
    if group.level_index is not None and has_colored_groups(snapshot, model_slice):
        color = colors.level_colors[group.level_index]
    elif snapshot.shows_best_fit_only:
        color = colors.best
    else:
        return ModelStyle(colors.guess, colors.density_colors, colors.best)
    ramp = tuple(mix_colors(colors.card, color, weight) for weight in _RAMP_WEIGHTS[colors.is_dark])
    return ModelStyle(color, ramp, color)


def get_colors_by_coloring_code(coloring: PointColoring) -> tuple[str, ...]:
    """Return the colour of each code of `coloring`."""
    colors = theme.current
    if coloring.is_continuous_color_ramp:
        return *interpolate_hex_color_ramp(colors.value_colors, RAMP_STEP_COUNT), colors.axis
    return *colors.level_colors[: len(coloring.values)], colors.axis


def make_marker_styles_by_coloring_code(
    coloring: PointColoring, base_style: MarkerStyle
) -> list[MarkerStyle]:
    """Return `base_style` in the colour and shape of each code of `coloring`."""
    shapes = LEVEL_SHAPES[: len(coloring.level_names)]
    return [
        replace(base_style, fill=color, corners=shapes[code] if code < len(shapes) else ())
        for code, color in enumerate(get_colors_by_coloring_code(coloring))
    ]


def build_colored_point_marks(
    role: str, positions: Matrix, style: MarkerStyle, coloring: PointColoring | None, table_rows: Index
) -> Iterator[Mark]:
    """Yield the points of `table_rows` at `positions`, with one mark for each code of `coloring`."""
    if coloring is None:
        yield Markers(role, positions, style)
    else:
        yield from build_point_marks_from_coloring_codes(
            role, positions, style, coloring, coloring.compute_color_index_per_row(table_rows)
        )


def build_point_marks_from_coloring_codes(
    role: str, positions: Matrix, style: MarkerStyle, coloring: PointColoring, codes: NDArray[np.integer]
) -> Iterator[Mark]:
    # A colour needs more area than black does to be identified.
    styles = make_marker_styles_by_coloring_code(
        coloring,
        replace(style, radius=max(style.radius, min(1.2 * style.radius, 3.3)), alpha=style.alpha**0.5),
    )
    for code in np.roll(
        np.arange(coloring.color_count_including_remainder), 1
    ):  # The remainder lies underneath.
        if (is_member := codes == code).any():
            yield Markers(role, positions[is_member], styles[code])


def build_coloring_legend_entries(coloring: PointColoring | None) -> list[LegendEntry]:
    """Return an entry for each level, or a key that shows the ramp between three of its values."""
    if coloring is None:
        return []
    styles = make_marker_styles_by_coloring_code(coloring, MarkerStyle(3.6, ""))
    name = _elide_legend_label(coloring.column.name)
    if coloring.is_continuous_color_ramp and coloring.values:
        low, middle, high = coloring.format_ramp_labels()
        half = RAMP_STEP_COUNT // 2
        entries = [
            LegendEntry(f"{name}  {low}", ()),
            LegendEntry(middle, tuple(styles[:half])),
            LegendEntry(high, tuple(styles[half + 1 : -1])),
        ]
        entries = entries if len(coloring.values) > 1 else [LegendEntry(f"{name}  {low}", (styles[0],))]
    else:
        entries = [
            LegendEntry(format_level_label(name, level), (style,))
            for level, style in zip(coloring.level_names, styles, strict=False)
        ]
    return entries + [LegendEntry(coloring.remainder_name, (styles[-1],))] * bool(coloring.remainder_name)


def format_level_label(column_name: str, level_name: str) -> str:
    """Return `level_name`, after `column_name` if it is too short to be understood alone."""
    return _elide_legend_label(f"{column_name} {level_name}" if len(level_name) < 3 else level_name)


def make_positive_and_negative_residual_pens(
    is_colored: bool, width: float, alpha: float = 1.0
) -> tuple[Pen, Pen]:
    """Return the pens of positive and negative residuals, which are grey where colour denotes a column."""
    colors = theme.current
    if is_colored:
        return (Pen(colors.axis, min(width, 1.4), 0.8 * alpha),) * 2
    return Pen(colors.above, width, alpha), Pen(colors.below, width, alpha)


def _elide_legend_label(label: str) -> str:
    return text.elide_to_width(label, CAPTION, _MAX_KEY_LABEL_WIDTH)
