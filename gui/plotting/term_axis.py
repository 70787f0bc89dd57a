"""A categorical axis whose levels are term names."""

import math

from gui.rendering import text
from gui.rendering.axis import Axis
from gui.style import notation
from gui.style.theme import CAPTION


class TermAxis(Axis):
    """An axis that labels as many terms as fit, because names cannot be inferred from adjacent ticks."""

    def compute_ticks(self, pixel_length: float, is_vertical: bool = False) -> list[tuple[float, str]]:
        """Return (index, elided term name) for as many terms as fit in `pixel_length`."""
        sampled_names = self.levels[:: len(self.levels) // 30 + 1]
        label_extent = (
            13
            if is_vertical
            else min(max(text.measure_string_width(name[:30], CAPTION) for name in sampled_names), 70) + 6
        )
        visible_count = max(len(self.visible_level_indices), 1)
        stride = math.ceil(visible_count * (label_extent + 14 * (visible_count > 30)) / max(pixel_length, 1))
        indices = self.visible_level_indices[:: -stride if is_vertical else stride]
        max_label_width = 110 if is_vertical else max(pixel_length * stride / visible_count - 8, 70)
        return [
            (
                i,
                text.elide_to_width(
                    notation.translate_name_if_model_symbol(self.levels[i]), CAPTION, max_label_width
                ),
            )
            for i in indices
        ]
