"""Pictures joined into a GIF."""

import io
from collections.abc import Iterable

from PIL import Image


def gif(pictures: Iterable[tuple[Image.Image, float]]) -> bytes:
    """A looping animation of pictures of one size, each with its seconds on screen."""
    images, durations = [], []
    for image, seconds in pictures:
        images.append(image.quantize(255, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE))
        durations.append(round(seconds * 1000))
    file = io.BytesIO()
    images[0].save(file, "GIF", save_all=True, append_images=images[1:], duration=durations, loop=0)
    return file.getvalue()
