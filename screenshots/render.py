"""Draws the output of `tmux capture-pane -e -p -N` as a picture of a terminal."""

import re
import subprocess
import unicodedata
from dataclasses import dataclass, replace

from PIL import Image, ImageDraw, ImageFont

CELL_WIDTH, CELL_HEIGHT, FONT_SIZE, MARGIN = 12, 24, 20, 14
DARK = ("#d5dae5", "#14171f")
LIGHT = ("#252a33", "#fbfaf7")
BASIC = (
    "#000000 #cd3131 #0dbc79 #c7a500 #2472c8 #bc3fbc #11a8cd #e5e5e5 "
    "#777777 #f14c4c #23d18b #f5f543 #3b8eea #d670d6 #29b8db #ffffff"
).split()
ATTRIBUTES = {1: "bold", 2: "dim", 4: "underline", 7: "reverse"}
# The arms of each line-drawing character. A font's own do not meet at this line height.
ARMS = {"─": "lr", "━": "lr", "│": "ud", "┃": "ud", "└": "ur", "┘": "ul", "┤": "udl"}
CORNERS = {"╭": (1, 1, 180), "╮": (-1, 1, 270), "╯": (-1, -1, 0), "╰": (1, -1, 90)}


@dataclass(frozen=True)
class Look:
    text: object = None
    background: object = None
    bold: bool = False
    dim: bool = False
    underline: bool = False
    reverse: bool = False


def indexed(index):
    if index < 16:
        return BASIC[index]
    if index >= 232:
        return (8 + 10 * (index - 232),) * 3
    levels = (0, 95, 135, 175, 215, 255)
    return tuple(levels[(index - 16) // step % 6] for step in (36, 6, 1))


def restyled(look, parameters):
    codes = iter(int(code or 0) for code in parameters.split(";"))
    for code in codes:
        layer = "background" if code // 10 in (4, 10) else "text"
        if code == 0:
            look = Look()
        elif code in ATTRIBUTES:
            look = replace(look, **{ATTRIBUTES[code]: True})
        elif code in (38, 48):
            color = indexed(next(codes)) if next(codes) == 5 else (next(codes), next(codes), next(codes))
            look = replace(look, **{layer: color})
        elif code in (39, 49):
            look = replace(look, **{layer: None})
        elif code >= 30:
            look = replace(look, **{layer: BASIC[code % 10 + 8 * (code >= 90)]})
    return look


def cells(capture):
    look = Look()
    for line, text in enumerate(capture.splitlines()):
        column = 0
        for parameters, character in re.findall(r"\x1b\[([\d;]*)m|(.)", text):
            if character:
                yield column, line, character, look
                column += 2 if unicodedata.east_asian_width(character) in "WF" else 1
            else:
                look = restyled(look, parameters)


def font(style):
    path = subprocess.check_output(["fc-match", "-f", "%{file}", f"DejaVu Sans Mono:{style}"], text=True)
    return ImageFont.truetype(path, FONT_SIZE)


def draw_character(pen, box, character, color, face):
    left, top, right, bottom = box
    x, y = left + CELL_WIDTH // 2, top + CELL_HEIGHT // 2
    if "▁" <= character <= "█":
        height = CELL_HEIGHT * (ord(character) - ord("▁") + 1) // 8
        pen.rectangle((left, bottom - height + 1, right, bottom), color)
    elif character in ARMS:
        ends = {"l": (left, y), "r": (right, y), "u": (x, top), "d": (x, bottom)}
        for arm in ARMS[character]:
            pen.line(((x, y), ends[arm]), color, 3 if character in "━┃" else 1)
    elif character in CORNERS:
        across, down, angle = CORNERS[character]
        radius = CELL_WIDTH // 2
        middle_x, middle_y = x + across * radius, y + down * radius
        pen.arc((middle_x - radius, middle_y - radius, middle_x + radius, middle_y + radius), angle, angle + 90, color)
        pen.line((x, middle_y, x, bottom if down > 0 else top), color)
    else:
        pen.text((left, y), character, color, face, anchor="lm")


def render(capture, columns, path, terminal=DARK):
    size = (columns * CELL_WIDTH + 2 * MARGIN, len(capture.splitlines()) * CELL_HEIGHT + 2 * MARGIN)
    picture = Image.new("RGB", size, terminal[1])
    pen = ImageDraw.Draw(picture)
    faces = {False: font("regular"), True: font("bold")}
    for column, line, character, look in cells(capture):
        color, background = look.text or ("#808590" if look.dim else terminal[0]), look.background or terminal[1]
        if look.reverse:
            color, background = background, color
        left, top = MARGIN + column * CELL_WIDTH, MARGIN + line * CELL_HEIGHT
        box = (left, top, left + CELL_WIDTH - 1, top + CELL_HEIGHT - 1)
        pen.rectangle(box, background)
        draw_character(pen, box, character, color, faces[look.bold])
        if look.underline:
            pen.line((left, box[3] - 1, box[2], box[3] - 1), color)
    picture.save(path, optimize=True)
