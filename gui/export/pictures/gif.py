"""Encoding of looping GIFs. Frames share one palette and are not dithered, which prevents flicker."""

import io
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PySide6.QtGui import QImage

# Index 255 is reserved for transparency (pixel unchanged from the previous frame), which keeps the file
# small.
_MAX_COLORS, _EXACT_COLOR_COUNT = 255, 32
_UNMAPPED_INDEX = _MAX_COLORS


class GifPalette:
    """A palette that keeps the most frequent colours exact, so white stays white.

    Pillow's mapping rounds them.
    """

    def __init__(self, samples: Iterable[QImage]) -> None:
        packed_colors, counts = np.unique(
            np.concatenate([_read_packed_rgb_pixels(image).ravel() for image in samples]), return_counts=True
        )
        order = np.argsort(-counts, kind="stable")
        self.colors = _unpack_rgb(packed_colors[order[:_MAX_COLORS]])
        if len(packed_colors) > _MAX_COLORS:
            # Weighted by the square root of the counts, or thin lines would get no palette entries.
            weighted_colors = np.repeat(
                packed_colors[order[_EXACT_COLOR_COUNT:]],
                np.sqrt(counts[order[_EXACT_COLOR_COUNT:]]).astype(int),
            )
            quantized = Image.fromarray(_unpack_rgb(weighted_colors)[np.newaxis]).quantize(
                _MAX_COLORS - _EXACT_COLOR_COUNT, kmeans=2
            )
            quantized_colors = np.array(quantized.getpalette(), dtype=np.uint8).reshape(-1, 3)
            self.colors = np.vstack(
                [self.colors[:_EXACT_COLOR_COUNT], quantized_colors[: _MAX_COLORS - _EXACT_COLOR_COUNT]]
            )
        self._index_by_color = np.full(1 << 24, _UNMAPPED_INDEX, dtype=np.uint8)

    def quantize_image(self, image: QImage) -> Image.Image:
        """Return `image` as an indexed image, with each pixel mapped to the nearest palette colour."""
        packed_colors, colors = _read_packed_rgb_pixels(image), self.colors.astype(float)
        unmapped_colors = np.unique(packed_colors[self._index_by_color[packed_colors] == _UNMAPPED_INDEX])
        self._index_by_color[unmapped_colors] = (
            (colors**2).sum(axis=1) - 2 * _unpack_rgb(unmapped_colors).astype(float) @ colors.T
        ).argmin(axis=1)
        frame = Image.fromarray(self._index_by_color[packed_colors])
        frame.putpalette(self.colors.tobytes())
        return frame


def encode_gif(frames: Iterable[Image.Image], durations_ms: Sequence[int], palette: GifPalette) -> bytes:
    file, frame_iterator = io.BytesIO(), iter(frames)
    next(frame_iterator).save(
        file,
        "GIF",
        save_all=True,
        append_images=frame_iterator,
        duration=list(durations_ms),
        loop=0,
        palette=palette.colors.tobytes(),
        transparency=len(palette.colors),
        optimize=True,
    )
    return file.getvalue()


def _read_packed_rgb_pixels(image: QImage) -> NDArray[np.uint32]:
    return np.frombuffer(image.constBits(), np.uint32).reshape(image.height(), -1) & np.uint32(0xFFFFFF)


def _unpack_rgb(packed_colors: NDArray[np.uint32]) -> NDArray[np.uint8]:
    return np.stack([packed_colors >> 16, packed_colors >> 8, packed_colors], axis=-1).astype(np.uint8)
