"""Writes recorded drawings as the pages of a PDF.

Qt's PDF writer has no soft masks, without which every viewer shows seams in a translucent surface.
"""

import zlib
from collections.abc import Iterable

from core.util.arrays import Progress, ignore_progress
from gui.rendering.marks import parse_rgb
from gui.rendering.recording import Drawing
from gui.rendering.vector_paths import (
    EmbeddedImage,
    PathCommand,
    TransparencyGroup,
    VectorPath,
    format_space_separated_numbers,
    iter_vector_paths,
    stroke_face_to_hide_seams,
)

# As in SVG, a pixel is 1/96 inch.
_POINTS_PER_PIXEL = 0.75
_OPERATORS = {"M": "m", "L": "l", "C": "c", "Z": "h"}
# How far the control points of a quarter circle lie along its tangents.
_KAPPA = 0.5523
_CATALOG_ID, _PAGES_ID, _RESOURCES_ID = 1, 2, 3
_TRANSPARENCY_GROUP = "/Group << /S /Transparency /CS /DeviceRGB >>"


def render_pdf(drawings: Iterable[Drawing], progress: Progress = ignore_progress) -> bytes:
    """Return a PDF with one page per drawing. `progress` runs from 0 to 1 for each page."""
    document = _PdfWriter()
    return document.to_bytes([document.add_page(drawing, progress) for drawing in drawings])


class _PdfWriter:
    def __init__(self) -> None:
        self._objects = dict.fromkeys((_CATALOG_ID, _PAGES_ID, _RESOURCES_ID), b"")
        self._states: dict[str, str] = {}
        self._xobjects: list[int] = []

    def add_page(self, drawing: Drawing, progress: Progress) -> int:
        """Add `drawing` as a page, and return the page's object number."""
        width, height = drawing.size.width(), drawing.size.height()
        lines = [f"{_POINTS_PER_PIXEL} 0 0 -{_POINTS_PER_PIXEL} 0 {_POINTS_PER_PIXEL * height} cm 2 j"]
        lines.append(f"{_format_color(drawing.background)} rg 0 0 {width} {height} re f")
        for group_index, (graphics_state, items) in enumerate(drawing.groups):
            lines.append(
                f"q {format_space_separated_numbers(graphics_state.clip_rect_xywh)} re W n "
                f"{format_space_separated_numbers(graphics_state.affine_coefficients, 5)} cm"
            )
            for item in items:
                progress(group_index / len(drawing.groups))
                for path in iter_vector_paths(item, graphics_state.transform.m11()):
                    if isinstance(path, TransparencyGroup):
                        lines.append(self._format_transparency_group(path, graphics_state.opacity))
                    elif isinstance(path, EmbeddedImage):
                        lines.append(self._format_image(path, graphics_state.opacity))
                    else:
                        lines.append(self._format_path(path, graphics_state.opacity))
            lines.append("Q")
        box, content = (
            format_space_separated_numbers([0, 0, _POINTS_PER_PIXEL * width, _POINTS_PER_PIXEL * height]),
            self._add_compressed_stream("", "\n".join(lines).encode()),
        )
        return self._add_object(
            f"<< /Type /Page /Parent {_PAGES_ID} 0 R /MediaBox [{box}] /Resources {_RESOURCES_ID} 0 R "
            f"/Contents {content} 0 R {_TRANSPARENCY_GROUP} >>".encode()
        )

    def to_bytes(self, pages: list[int]) -> bytes:
        kids = " ".join(f"{page} 0 R" for page in pages)
        states = " ".join(f"{name} << {entries} >>" for entries, name in self._states.items())
        forms = " ".join(f"/F{form} {form} 0 R" for form in self._xobjects)
        self._objects |= {
            _CATALOG_ID: f"<< /Type /Catalog /Pages {_PAGES_ID} 0 R >>".encode(),
            _PAGES_ID: f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>".encode(),
            _RESOURCES_ID: f"<< /ExtGState << {states} >> /XObject << {forms} >> >>".encode(),
        }
        output, object_count = bytearray(b"%PDF-1.4\n%\xe2\xe3\xcf\xd3\n"), len(self._objects) + 1
        xref = f"xref\n0 {object_count}\n0000000000 65535 f \n"
        for number, body in self._objects.items():
            xref += f"{len(output):010} 00000 n \n"
            output += b"%d 0 obj\n%b\nendobj\n" % (number, body)
        xref += (
            f"trailer\n<< /Size {object_count} /Root {_CATALOG_ID} 0 R >>\nstartxref\n{len(output)}\n%%EOF\n"
        )
        return bytes(output + xref.encode())

    def _format_path(self, path: VectorPath, opacity: float = 1.0) -> str:
        operators, alpha, pen = ["q"], format_space_separated_numbers([path.alpha * opacity], 3), path.pen
        if alpha != "1":
            operators.append(self._register_graphics_state(f"/ca {alpha} /CA {alpha}"))
        if path.fill:
            operators.append(f"{_format_color(path.fill)} rg")
        if pen:
            dashes = format_space_separated_numbers([length * pen.width for length in pen.dash])
            operators.append(
                f"{_format_color(pen.color)} RG {format_space_separated_numbers([pen.width])} w [{dashes}] 0 "
                f"d"
            )
        paint = "S" if not path.fill else ("B" if pen else "f") + "*" * path.is_even_odd
        return " ".join([*operators, *map(_format_path_command, path.commands), paint, "Q"])

    def _format_transparency_group(self, group: TransparencyGroup, opacity: float) -> str:
        """Return operators that draw the colours of `group` opaquely, through a soft mask of its
        opacities.
        """
        grays = (f"#{f'{round(255 * face.alpha * opacity):02x}' * 3}" for face in group.faces)
        mask = self._add_form_xobject(
            [VectorPath(face.commands, gray) for face, gray in zip(group.faces, grays, strict=True)]
        )
        color_form = self._add_form_xobject([VectorPath(face.commands, face.fill) for face in group.faces])
        return (
            f"q {self._register_graphics_state(f'/SMask << /S /Luminosity /G {mask} 0 R >>')} /F{color_form} "
            f"Do Q"
        )

    def _format_image(self, image: EmbeddedImage, opacity: float) -> str:
        """Return operators that draw the colours of `image` through a soft mask of its alpha channel."""
        height, width, _ = image.rgba.shape
        entries = f"/Subtype /Image /Width {width} /Height {height} /BitsPerComponent 8 /Interpolate true"
        alpha, rgb = (image.rgba[..., 3] * opacity).astype("u1"), image.rgba[..., :3].copy()
        # A viewer interpolates the colours apart from the mask, so transparent black would darken the edges.
        if alpha.any():
            rgb[alpha == 0] = rgb.reshape(-1, 3)[alpha.argmax()]
        mask = self._add_compressed_stream(f"{entries} /ColorSpace /DeviceGray", alpha.tobytes())
        self._xobjects.append(
            self._add_compressed_stream(f"{entries} /ColorSpace /DeviceRGB /SMask {mask} 0 R", rgb.tobytes())
        )
        rect = image.rect
        matrix = format_space_separated_numbers([rect.width(), 0, 0, -rect.height(), rect.x(), rect.bottom()])
        return f"q {matrix} cm /F{self._xobjects[-1]} Do Q"

    def _add_form_xobject(self, faces: list[VectorPath]) -> int:
        """Add a form XObject that draws `faces` opaquely, and return its object number."""
        paths = [*map(stroke_face_to_hide_seams, faces), *faces]
        entries = f"/Subtype /Form /BBox [-9999 -9999 9999 9999] /Resources << >> {_TRANSPARENCY_GROUP}"
        content = "\n".join(["2 j", *map(self._format_path, paths)])
        self._xobjects.append(self._add_compressed_stream(entries, content.encode()))
        return self._xobjects[-1]

    def _register_graphics_state(self, entries: str) -> str:
        """Register `entries` as a graphics state, and return the operator that selects it."""
        return f"{self._states.setdefault(entries, f'/G{len(self._states)}')} gs"

    def _add_compressed_stream(self, entries: str, content: bytes) -> int:
        """Add `content` as a compressed stream object, and return its object number."""
        compressed = zlib.compress(content)
        header = f"<< {entries} /Filter /FlateDecode /Length {len(compressed)} >>"
        return self._add_object(b"%b\nstream\n%b\nendstream" % (header.encode(), compressed))

    def _add_object(self, body: bytes) -> int:
        """Add `body` as an object, and return its object number."""
        self._objects[len(self._objects) + 1] = body
        return len(self._objects)


def _format_color(hex_color: str) -> str:
    return format_space_separated_numbers([component / 255 for component in parse_rgb(hex_color)], 4)


def _format_path_command(command: PathCommand) -> str:
    letter, values = command
    if letter != "O":
        return f"{format_space_separated_numbers(values)} {_OPERATORS[letter]}"
    x, y, radius = values
    quarter = (1 + _KAPPA * 1j, _KAPPA + 1j, 1j)
    arcs = ([complex(x, y) + radius * 1j**quadrant * point for point in quarter] for quadrant in range(4))
    curves = (
        format_space_separated_numbers([value for point in arc for value in (point.real, point.imag)]) + " c"
        for arc in arcs
    )
    return f"{format_space_separated_numbers([x + radius, y])} m {' '.join(curves)}"
