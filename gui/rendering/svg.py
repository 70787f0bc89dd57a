"""Writes a recorded drawing as SVG. Qt's writer cannot disable antialiasing, which a seamless mesh needs."""

import base64
import io
from xml.etree.ElementTree import Element, SubElement, tostring

import PIL.Image

from core.util.arrays import Progress, ignore_progress
from gui.rendering.recording import Drawing
from gui.rendering.vector_paths import (
    EmbeddedImage,
    PathCommand,
    TransparencyGroup,
    VectorPath,
    format_space_separated_numbers,
    iter_vector_paths,
)


def render_svg(drawing: Drawing, progress: Progress = ignore_progress) -> bytes:
    width, height = str(drawing.size.width()), str(drawing.size.height())
    root = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "stroke-linejoin": "bevel"})
    root.set("xmlns:xlink", "http://www.w3.org/1999/xlink")
    root.attrib |= {"width": width, "height": height, "viewBox": f"0 0 {width} {height}"}
    definitions = SubElement(root, "defs")
    SubElement(root, "rect", width=width, height=height, fill=drawing.background)
    clips: dict[tuple[str, ...], str] = {}
    clip_group, previous_box = root, None
    for group_index, (graphics_state, items) in enumerate(drawing.groups):
        box = tuple(format_space_separated_numbers(graphics_state.clip_rect_xywh).split())
        if box not in clips:
            clips[box] = f"clip{len(clips)}"
            rect_attributes = dict(zip(("x", "y", "width", "height"), box, strict=True))
            SubElement(SubElement(definitions, "clipPath", id=clips[box]), "rect", rect_attributes)
        if box != previous_box:
            clip_group, previous_box = SubElement(root, "g", {"clip-path": f"url(#{clips[box]})"}), box
        group = SubElement(
            clip_group,
            "g",
            transform=f"matrix({format_space_separated_numbers(graphics_state.affine_coefficients, 5)})",
        )
        for item in items:
            progress(group_index / len(drawing.groups))
            for path in iter_vector_paths(item, graphics_state.transform.m11()):
                if isinstance(path, TransparencyGroup):
                    crisp_group = SubElement(group, "g", {"shape-rendering": "crispEdges"})
                    crisp_group.extend(
                        [_build_path_element(face, graphics_state.opacity) for face in path.faces]
                    )
                elif isinstance(path, EmbeddedImage):
                    group.append(_build_image_element(path, graphics_state.opacity))
                else:
                    group.append(_build_path_element(path, graphics_state.opacity))
    return tostring(root, "utf-8", xml_declaration=True)


def _build_path_element(path: VectorPath, opacity: float) -> Element:
    alpha, pen = path.alpha * opacity, path.pen
    attributes = {
        "d": "".join(map(_format_path_command, path.commands)),
        "fill": path.fill or "none",
        "fill-rule": "evenodd" * path.is_even_odd,
        "fill-opacity" if path.fill else "stroke-opacity": format_space_separated_numbers([alpha], 3)
        * (alpha < 1),
        # XML cannot represent control characters.
        "aria-label": "".join(filter(str.isprintable, path.text)),
    }
    if pen:
        attributes |= {
            "stroke": pen.color,
            "stroke-width": format_space_separated_numbers([pen.width]),
            "stroke-dasharray": format_space_separated_numbers([length * pen.width for length in pen.dash]),
        }
    return Element("path", {name: value for name, value in attributes.items() if value})


def _build_image_element(image: EmbeddedImage, opacity: float) -> Element:
    png, rect = io.BytesIO(), image.rect
    PIL.Image.fromarray(image.rgba).save(png, "PNG")
    numbers = format_space_separated_numbers([rect.x(), rect.y(), rect.width(), rect.height(), opacity], 3)
    attributes = dict(zip(("x", "y", "width", "height", "opacity"), numbers.split(), strict=True))
    # SVG 1.1 readers, such as office programs, ignore an href without the xlink prefix.
    attributes["xlink:href"] = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    return Element("image", attributes, preserveAspectRatio="none")


def _format_path_command(command: PathCommand) -> str:
    letter, values = command
    if letter != "O":
        return letter + format_space_separated_numbers(values)
    x, y, radius = values
    half_arcs = (
        f"a{format_space_separated_numbers([radius, radius, 0, 1, 0, dx, 0])}"
        for dx in (2 * radius, -2 * radius)
    )
    return f"M{format_space_separated_numbers([x - radius, y])}{''.join(half_arcs)}Z"
