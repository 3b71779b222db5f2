"""The pieces of a picture: type, figures and cards, each drawn once."""

import functools
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont

from donburiko_env.render.art import FIGURE_OF, FIGURES, INK, LINE, outline

BACK = "#2f5546"
FACE = "#fffdf7"
_FINE = 4  # Pillow doesn't smooth edges, so shapes are drawn this many times too large


@functools.cache
def font(size: int, bold: bool = False) -> ImageFont.FreeTypeFont:
    """The type that Matplotlib ships, so that a picture is the same on every machine."""
    path = Path(matplotlib.get_data_path(), "fonts", "ttf", f"DejaVuSans{'-Bold' * bold}.ttf")
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)


@functools.cache
def figure(name: str, size: int) -> Image.Image:
    image = Image.new("RGBA", (size * _FINE,) * 2)
    draw, scale = ImageDraw.Draw(image), size * _FINE / 100
    for shape in FIGURES[name]:
        points = [(x * scale, y * scale) for x, y in outline(shape.path)]
        if shape.fill:
            draw.polygon(points, shape.fill)
        if shape.stroke:
            draw.line(points, shape.stroke, round(LINE * scale))
            for point in points:
                draw.circle(point, LINE * scale / 2, shape.stroke)
    return image.reduce(_FINE)


@functools.cache
def plate(width: int, height: int, fill: str, edge: str | None = None, line: int = 2, radius: int = 8) -> Image.Image:
    """A box with round corners."""
    image = Image.new("RGBA", (width * _FINE, height * _FINE))
    box = (0, 0, image.width - 1, image.height - 1)
    ImageDraw.Draw(image).rounded_rectangle(box, radius * _FINE, fill, edge, line * _FINE)
    return image.reduce(_FINE)


@functools.cache
def card(label: str | None, width: int, height: int, face_down: bool = False) -> Image.Image:
    """A face or a back. A card played face down whose face is known shows it within a frame of its back."""
    image = plate(width, height, BACK if face_down or label is None else FACE, INK, radius=width // 8).copy()
    if label is None:
        size = width * 5 // 8
        image.alpha_composite(figure("leaf", size), ((width - size) // 2, (height - size) // 2))
        return image
    if face_down:
        image.alpha_composite(plate(width - 12, height - 12, FACE, radius=4), (6, 6))
    size = height * 4 // 9
    image.alpha_composite(figure(FIGURE_OF[label], size), ((width - size) // 2, height - size - height // 10))
    type_size = min(height * 2 // 5, width * 2 // 5 if len(label) > 2 else width)
    place = (width / 2, height * 0.27)
    ImageDraw.Draw(image).text(place, label.replace("-", "\u2013"), INK, font(type_size, True), "mm")
    return image
