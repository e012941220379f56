"""Finding where a table begins, below any title and notes, and how its rows are written."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, takewhile
from typing import NamedTuple

from torchspot.errors import InputError
from torchspot.io.tables.cells import MISSING, column_key, split
from torchspot.io.tables.names import FRAME, TIME, time_unit

ERROR = r"#[a-z/0]+[!?]|#n/a"
NUMERIC = re.compile(
    r"[-+\u2212]?[.,]?\d[\d.,:]*(e[-+]?\d+)?|\d+([-/.]\w+[-/.]\d+| days)[T ]\d.*"
    rf"|nan|-?inf|ovf|{ERROR}",
    re.I,
)
"""What stands where a number belongs, such as a date or a spreadsheet's `#DIV/0!`."""

COMMENT = re.compile(rf"(?!{ERROR})(#|%|//)[#%/ ]*", re.I)
UNIT = re.compile(
    r"[(\[].*[)\]]|\w{1,5}/[\w()^/ :.]+|[%°-]\w?|(no_)?units?|sec|deg|rad|px|a\.u\."
    r"|[mcku\u00b5\u03bcn]?([sgvtmn]|pa|hz|ohms)|[-+]?\d[\d.,]* \S+",
    re.I,
)
DATE = re.compile(r"1\d{9}(\.0*)?|\d{4}-\d\d-\d\d[T ].*")
STAMP = re.compile(r"(\d\d:\d\d:\d\d[.:]\d+) -?> ")
NAMED = re.compile(
    r"(?<![^\s,;|])((?:(?!nan|ovf|inf)[A-Za-z]\w* )?[A-Za-z]\w*) ?[:=]\s*(?=[-+]?\.?\d|nan|ovf|inf)"
)

GLANCE = 32
"""The rows of numbers that show how a table is written."""

MOST_LEVELS = 6
"""The most rows of a header that may name its columns."""

IsHeader = Callable[[list[str]], bool]


class Dialect(NamedTuple):
    """How rows are written. A serial monitor's are `stamped`, as in `12:00:00.5 -> 1,2`, and a
    plotter's hold `names`, as in `ax:1,ay:2`."""

    delimiter: str = ","
    stamped: bool = False
    names: tuple[str, ...] = ()

    @classmethod
    def of(cls, line: str) -> "Dialect":
        """Return the dialect that one line suggests."""
        names = tuple(NAMED.findall(line))
        bare = cls(",", bool(STAMP.match(line)), names if len(names) > 1 else ())
        text = bare.plain(line).partition(",")[2] if bare.stamped else bare.plain(line)
        # The comma comes last, since it is the decimal mark wherever the others are used.
        marks = [mark for mark in "\t;|," if len(split(text, mark)) > 1]
        marks += " " * (sum(bool(NUMERIC.fullmatch(word)) for word in text.split()) > 1)
        marks += [mark for mark in "\t;" if mark in text]
        return bare._replace(delimiter=next(iter(marks), ","))

    def is_foreign(self, line: str) -> bool:
        """Return whether a line names values that the rows do not have."""
        return bool(self.names) and not set(NAMED.findall(line)) <= set(self.names)

    def plain(self, line: str) -> str:
        """Return a line as bare cells with one delimiter between them."""
        stamp = STAMP.match(line) if self.stamped else None
        line = line[stamp.end() :] if stamp else line
        line = NAMED.sub("", line) if self.names else line
        line = " ".join(line.split()) if self.delimiter == " " else line
        return stamp[1] + self.delimiter + line if stamp else line


class Head(NamedTuple):
    """A table's beginning: the lines `above` its rows, and the `first_lines` of those.

    A row of fewer than `least` cells is cut off, and so are the `stray` rows above the header.
    """

    dialect: Dialect
    header: list[str]
    width: int
    above: Sequence[str] = ()
    first_lines: Sequence[str] = ()
    units: Sequence[str] = ()
    least: int = 0
    stray: Sequence[int] = ()


class _Line:
    """A line's cells in one dialect. `length` counts empty ones at its end too."""

    def __init__(self, text: str, dialect: Dialect) -> None:
        self.text, self.dialect, comment = text, dialect, COMMENT.match(text)
        bare = dialect.plain(text[comment.end() :] if comment else text.lstrip(" "))
        self.untrimmed = split(bare, dialect.delimiter, trim=False)
        self.cells, self.length = split(bare, dialect.delimiter), len(self.untrimmed)
        self.own = self.cells[dialect.stamped :]
        self.numbers = [bool(NUMERIC.fullmatch(cell)) for cell in self.own if cell]
        self.is_text = bool(self.numbers) and not any(self.numbers)
        # A pair such as "Rate,50" is a note above the table.
        has_values = any(self.numbers) and (self.numbers[0] or len(self.numbers) > 2)
        self.is_row = has_values and not comment

    @property
    def is_units(self) -> bool:
        return 2 * sum(bool(UNIT.fullmatch(cell)) for cell in self.own) > len(self.numbers)

    @property
    def is_missing(self) -> bool:
        return bool(self.own) and all(cell.casefold() in MISSING for cell in self.own)

    @property
    def is_dates(self) -> bool:
        return all(map(DATE.fullmatch, self.cells))

    def heads(self, row: "_Line") -> bool:
        """Return whether this is text with a word above one of a row's numbers."""
        above = (cell for cell, value in zip(self.own, row.own) if NUMERIC.fullmatch(value))  # noqa: B905
        return self.is_text and any(cell.casefold() not in MISSING for cell in above)

    def fits(self, row: "_Line") -> bool:
        """Return whether this has a cell for each of a row's, and is no sentence."""
        is_prose = self.dialect.delimiter == " " or (", " in self.text and ", " not in row.text)
        excess = len(self.cells) - len(row.cells)
        return excess == 0 or (excess > 0 and not is_prose)


def read_head(lines: Iterator[str], name: str, is_header: IsHeader, numeric: bool) -> Head:
    """Read up to the first line whose keys satisfy `is_header`.

    If `numeric` is set and rows of numbers come first, most of them show what a row is like, and
    the header is the line that fits them.
    """
    seen: list[str] = []
    shapes: dict[tuple[bool, int, Dialect], list[int]] = defaultdict(list)
    for text in lines:
        line = _Line(text, Dialect.of(text))
        seen.append(text)
        if is_header([column_key(cell) for cell in line.cells]):
            return Head(line.dialect, line.cells, len(line.cells), seen)
        if numeric and line.is_row:
            alike = shapes[line.numbers[0] and bool(line.own[0]), line.length, line.dialect]
            alike.append(len(seen) - 1)
            if len(alike) == GLANCE:
                break
    if shapes:
        usual = max(shapes, key=lambda shape: (len(shapes[shape]), shape))
        return _head_of_numbers([_Line(text, usual[2]) for text in seen], shapes[usual], name)
    if not numeric:
        return Head(Dialect(), [], 0)
    if len(filled := [text for text in seen if text.strip()]) != 1:
        problem = "holds no rows of numbers" if filled else "is empty"
        raise InputError(f"{name} {problem}. Give a row for each frame.")
    line = _Line(filled[0], Dialect.of(filled[0]))
    return Head(line.dialect, line.cells, len(line.cells))


def holds_values(line: str) -> bool:
    """Return whether a line may be a row of a recording, and is no title, header or note."""
    return _Line(line, Dialect.of(line)).is_row


def _head_of_numbers(lines: list[_Line], usual: list[int], name: str) -> Head:
    """`usual` are the positions of the rows that have the commonest shape."""
    model = max((lines[at] for at in usual), key=lambda line: len(line.cells))
    dialect, full = model.dialect, len(model.cells)
    rows = [at for at, line in enumerate(lines) if line.is_row]
    start = next(at for at in rows if lines[at].length > 1 or at in usual)
    while start and lines[start - 1].length == model.length and lines[start - 1].is_missing:
        start -= 1
    header, units, levels = [], [], list[_Line]()
    if dialect.names:
        names = ["time"] * dialect.stamped + [*dialect.names]
        header = names if len(names) == full else []
    elif (at := _header_line(lines, usual[0], rows[0], model)) is not None:
        levels, start = _header_rows(lines, at, usual[0], model)
        naming = _naming(levels, lines[at])
        header = ["time"] * dialect.stamped + _names(naming)[dialect.stamped :]
        units = next((line.cells for line in levels if line.is_units and line not in naming), [])
    elif lines[start].fits(model) and lines[start].is_dates and not lines[usual[-1]].is_dates:
        raise InputError(
            f"{name}, row {start + 1}: holds a date where the other rows hold values. Remove the "
            "rows above the first sample, such as its date and the rate."
        )
    # Where many rows end early, their writer leaves out the cells that are blank.
    lengths = sorted(lines[at].length for at in rows)[max(1, len(rows) // 10) :]
    numbers = [at for at, cell in enumerate(model.cells) if NUMERIC.fullmatch(cell)]
    least = min([numbers[-1] + 1, *lengths[:1]])
    # One number below a title is a note, such as Vicon's rate.
    early = (at for at in rows if at < start and lines[at] not in levels and all(lines[at].numbers))
    stray = [at + 1 for at in early if len(lines[at].cells) > 1 or not lines[0].is_text]
    texts = [line.text for line in lines]
    return Head(
        dialect, header, len(header) or full, texts[:start], texts[start:], units, least, stray
    )


def _header_line(lines: list[_Line], first: int, top: int, model: _Line) -> int | None:
    """Find a line of the header. `top` is the first row, and `first` a usual one."""

    def is_timed(line: _Line) -> bool:
        key = column_key(line.cells[0])
        is_time = TIME.fullmatch(key) or FRAME.fullmatch(key) or time_unit(key)
        return len(line.cells) > 1 and bool(is_time)

    texts = [(at, line) for at, line in enumerate(lines) if line.heads(model)]
    found = [at for at, line in texts[::-1] if at < first and line.fits(model)]
    # pandas heads unnamed columns 0, 1, 2, which only the next row tells from whole numbers.
    numbers = [cell for cell in lines[top].cells if NUMERIC.fullmatch(cell)]
    if len(numbers) > 1 and numbers == [str(index) for index in range(len(numbers))]:
        has_point = any("." in line.text for line in lines[top + 1 : top + 2])
        found += [top] * (lines[top].cells[0] != "0" or has_point)
    # Channels may be named by numbers, as in `time,1,2,3`.
    if first and (last := lines[first - 1]).is_row and not last.numbers[0]:
        found += [first - 1] * (last.fits(model) and is_timed(last))
    # A board that restarts when its port is opened sends some old rows before its header.
    found += [
        at for at, line in texts if line.fits(model) and 1 < len(set(line.cells)) == len(line.cells)
    ]
    # A header that is too short shows that the rows are misread.
    found += [at for at, line in texts[::-1] if at < first and is_timed(line)]
    return next(iter(found), None)


def _header_rows(lines: list[_Line], at: int, first: int, model: _Line) -> tuple[list[_Line], int]:
    """Return the header's rows around its line `at`, and where the table's rows start."""

    def spans(line: _Line) -> bool:
        return line.fits(model) or len(line.cells) < len(model.cells) <= line.length

    def is_level(line: _Line) -> bool:
        return not line.text.strip() or (bool(line.cells) and spans(line))

    start = at + 1
    for below, line in enumerate(lines[start:first], start):
        is_note = line.is_row and line.cells[0].endswith(("=", ":"))
        if is_note or (line.heads(model) and (line.is_units or spans(line))):
            start = below + 1
        elif line.text.strip():
            break
    # Numbers between rows of text are part of the header, as identifiers are.
    above = [*takewhile(is_level, lines[:at][::-1])][::-1]
    top = next((index for index, line in enumerate(above) if line.is_text), len(above))
    return above[top:] + lines[at:start], start


def _naming(levels: list[_Line], line: _Line) -> Sequence[_Line]:
    """Return the fewest of a header's rows that tell the most columns apart. `line` is one."""
    width, texts = len(line.cells), [one for one in levels if one.is_text or one is line]
    full = [one for one in texts if 2 * len(one.numbers) > width] or [line]
    words = [one for one in texts if not one.is_units][-MOST_LEVELS:]
    choices = (rows for count in range(len(words)) for rows in combinations(words, count + 1))
    return max(
        (rows for rows in choices if rows[-1] in full),
        key=lambda rows: (len({*_names(rows)[:width]}), -len(rows), words.index(rows[-1])),
        default=full[:1],
    )


def _names(rows: Sequence[_Line]) -> list[str]:
    """Join rows such as `hip,,,knee,,` and `X,Y,Z,X,Y,Z`, from the first repeated name on."""
    names = rows[-1].cells + [""] * (max(len(row.cells) for row in rows) - len(rows[-1].cells))
    counts = Counter(names)
    first = next((at for at, name in enumerate(names) if counts[name] > 1), len(names))
    for row in rows[-2::-1]:
        group = ""
        for at, cell in enumerate(row.untrimmed[first : len(names)], first):
            names[at] = f"{(group := cell or group)} {names[at]}".strip()
    return names
