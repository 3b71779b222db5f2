"""A scene as a picture. Nothing rests on colour, and its type is about 7 points at a paper's column width."""

import io
from collections.abc import Iterable, Mapping, Sequence

from PIL import Image, ImageDraw

from donburiko_env.render import sprites
from donburiko_env.render.art import INK
from donburiko_env.render.scene import Scene, standing
from donburiko_env.render.sums import showing
from donburiko_env.render.words import counted
from donburiko_env.rules import RESEARCH_FIELDS
from donburiko_env.view import Row

Marks = Mapping[tuple[str, int], str]  # a word for the card at a row's name and a place in it

WIDTH = 800
_PAPER, _FELT, _FAINT, _MUTED, _MARK = "#ffffff", "#dce8d2", "#c9c4b8", "#524d44", "#a5361f"
_MARGIN, _GAP, _HEADER, _BAND, _LINE, _TYPE = 12, 8, 56, 132, 30, 23
_ROWS_WIDTH, _CARD, _HAND_CARD = 480, (66, 88), (42, 56)
_CAPTION_LINES, _SMALLEST_TYPE = 3, 16


def picture(
    scene: Scene,
    names: Sequence[str] | None = None,
    caption: str | None = None,
    marks: Marks | None = None,
    lit: str | None = None,
) -> Image.Image:
    """An RGB image, whose size depends only on the rules and on whether there is a caption. `lit` outlines a row."""
    rules = scene.rules
    height = max(rules.rows, rules.players) * (_BAND + _GAP)
    footer = 0 if caption is None else _CAPTION_LINES * _LINE + _GAP
    canvas = _Canvas(-(-(_HEADER + height + footer + _GAP) // 16) * 16)  # video encoders want multiples of 16
    title = f"Round {scene.round}" + (": game over" if scene.winners else ", the last" * scene.last_round)
    canvas.text(_MARGIN + 4, _HEADER // 2, title, size=27, bold=True)
    status = f"Bank {scene.bank}  \u00b7  Goal {rules.goal}"
    status += f"  \u00b7  Target {rules.target}" * (rules.target != RESEARCH_FIELDS["target"])
    canvas.text(WIDTH - _MARGIN - 4, _HEADER // 2, status, anchor="rm")
    for index, row in enumerate(scene.rows):
        band = height // rules.rows
        _draw_row(canvas, row, rules.hide_costs, _HEADER + index * band, band - _GAP, marks or {}, row.name == lit)
    for player in range(rules.players):
        band = height // rules.players
        _draw_player(canvas, scene, player, names[player] if names else "", _HEADER + player * band, band - _GAP)
    if caption:
        _draw_caption(canvas, caption, _HEADER + height + _GAP // 2)
    return canvas.image


def png(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def gif(pictures: Iterable[tuple[Image.Image, float]]) -> bytes:
    """A looping animation of pictures of one size, each with its seconds on screen."""
    images, durations = [], []
    for image, seconds in pictures:
        images.append(image.quantize(255, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE))
        durations.append(round(seconds * 1000))
    file = io.BytesIO()
    images[0].save(file, "GIF", save_all=True, append_images=images[1:], duration=durations, loop=0)
    return file.getvalue()


class _Canvas:
    def __init__(self, height: int) -> None:
        self.image = Image.new("RGB", (WIDTH, height), _PAPER)
        self._draw = ImageDraw.Draw(self.image)

    def put(self, sprite: Image.Image, x: int, y: int) -> None:
        self.image.paste(sprite, (x, y), sprite)

    def text(
        self, x: int, y: int, words: str, size: int = _TYPE, bold: bool = False, fill: str = INK, anchor: str = "lm"
    ) -> None:
        self._draw.text((x, y), words, fill, sprites.font(size, bold), anchor)


def _draw_row(canvas: _Canvas, row: Row, costs: Sequence[int], top: int, height: int, marks: Marks, lit: bool) -> None:
    fill, edge = (_FELT, None) if row.taker is None else (_PAPER, _FAINT)
    canvas.put(sprites.plate(_ROWS_WIDTH, height, fill, _MARK if lit else edge, 3 if lit else 2, 12), _MARGIN, top)
    top += (height - _BAND) // 2 + _GAP
    left, below = _MARGIN + 44, top + _CARD[1] + 17
    canvas.text(_MARGIN + 22, top + _CARD[1] // 2, row.name, size=32, bold=True, anchor="mm")
    for place, card in enumerate(row.cards):
        x = left + place * (_CARD[0] + 6)
        canvas.put(sprites.card(card.label, *_CARD, card.face_down), x, top)
        if card.face_down:
            canvas.put(sprites.plate(38, 24, sprites.BACK, radius=5), x, top + _CARD[1] - 24)
            canvas.text(x + 19, top + _CARD[1] - 12, f"P{card.player}", 19, True, _PAPER, "mm")
            for point in range(costs[card.player] if row.stakes and card.player is not None else 0):
                canvas.put(sprites.figure("point", 26), x + _CARD[0] - 23, top + _CARD[1] - 23 - 14 * point)
        if mark := marks.get((row.name, place)):
            canvas.put(sprites.plate(_CARD[0] + 4, 23, _MARK, radius=5), x - 2, top + 41)
            canvas.text(x + _CARD[0] // 2, top + 52, mark, 20, True, _PAPER, "mm")
    if row.taker is not None:
        canvas.text(left, below, f"total {showing(row)}", bold=True)
        aside = f"taken by P{row.taker}"
    else:
        canvas.text(left, below, f"sum {showing(row)}", fill=_MUTED)
        aside = f"{counted(row.stakes, 'point')} on it" * (row.stakes > 0)
    canvas.text(_MARGIN + _ROWS_WIDTH - 10, below, aside, fill=_MUTED, anchor="rm")


def _draw_player(canvas: _Canvas, scene: Scene, player: int, name: str, top: int, height: int) -> None:
    left = _MARGIN + _ROWS_WIDTH + _GAP
    width, doing = WIDTH - _MARGIN - left, standing(scene, player)
    lit = player == scene.mover or player in scene.winners
    canvas.put(sprites.plate(width, height, _PAPER, INK if lit else _FAINT, 4 if lit else 2, 12), left, top)
    top += (height - _BAND) // 2
    left, right = left + 12, left + width - 12
    canvas.text(left, top + 23, f"Player {player}{' (you)' * (player == scene.seat)}", bold=True)
    canvas.put(sprites.figure("point", 24), right - 24, top + 11)
    canvas.text(right - 28, top + 23, str(scene.points[player]), 27, True, anchor="rm")
    canvas.text(right, top + 50, doing, 21, lit, anchor="rm")
    room = right - left - sprites.font(21, lit).getlength(doing) - _GAP
    canvas.text(left, top + 50, _shortened(name, room, 21), 21, fill=_MUTED)
    for place, label in enumerate(scene.hands[player]):
        canvas.put(sprites.card(label, *_HAND_CARD), left + place * (_HAND_CARD[0] + 2), top + 67)


def _shortened(words: str, width: float, size: int) -> str:
    shown = whole = "".join(letter if letter.isprintable() else " " for letter in words[:300])
    while whole and sprites.font(size).getlength(shown) > width:
        whole = whole[:-1]
        shown = whole + "\u2026"
    return shown


def _draw_caption(canvas: _Canvas, caption: str, top: int) -> None:
    """In the largest type that fits it all."""
    width = WIDTH - 2 * _MARGIN - 8
    for size in range(_TYPE, _SMALLEST_TYPE - 1, -1):
        lines = _wrapped(caption, width, size)
        if len(lines) <= _CAPTION_LINES:
            break
    lines[_CAPTION_LINES - 1 :] = [" ".join(lines[_CAPTION_LINES - 1 :])]
    for index, line in enumerate(lines):
        canvas.text(_MARGIN + 4, top + index * _LINE + _LINE // 2, _shortened(line, width, size), size)


def _wrapped(words: str, width: int, size: int) -> list[str]:
    lines: list[str] = []
    for word in words.split():
        if lines and sprites.font(size).getlength(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines
