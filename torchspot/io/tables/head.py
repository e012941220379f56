"""Finding where a table begins, below any title and notes, and how its rows are written."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from torchspot.errors import InputError
from torchspot.io.tables.cells import column_key, split
from torchspot.io.tables.names import FRAME, TIME, time_unit

ERROR = r"#[a-z/0]+[!?]|#n/a"
NUMERIC = re.compile(
    r"[-+\u2212]?[.,]?\d[\d.,:]*(e[-+]?\d+)?|\d+([-/.]\w+[-/.]\d+| days)[T ]\d.*"
    rf"|nan|ovf|{ERROR}",
    re.I,
)
"""What stands where a number belongs, such as a date or a spreadsheet's `#DIV/0!`."""

COMMENT = re.compile(rf"(?!{ERROR})(#|%|//)[#%/ ]*", re.I)
UNIT = re.compile(
    r"[(\[].*[)\]]|\w{1,5}/[\w()^/ :.]+|[%°-]\w?|(no_)?units?|sec|deg|rad|px|a\.u\."
    r"|[mcku\u00b5\u03bcn]?([sgvtmn]|pa|hz|ohms)",
    re.I,
)
STAMP = re.compile(r"(\d\d:\d\d:\d\d[.:]\d+) -?> ")
NAMED = re.compile(r"(?<![^\s,;|])([A-Za-z]\w*) ?[:=]\s*(?=[-+]?\.?\d|nan|ovf|inf)")

GLANCE = 32
"""The rows of numbers that show how a table is written."""

IsHeader = Callable[[list[str]], bool]


class Dialect(NamedTuple):
    """How rows are written. A serial monitor's are `stamped`, as in `12:00:00.5 -> 1,2`, and a
    plotter's are `named`, as in `ax:1,ay:2`."""

    delimiter: str = ","
    stamped: bool = False
    named: bool = False

    @classmethod
    def of(cls, line: str) -> "Dialect":
        """Return the dialect that one line suggests."""
        bare = cls(",", bool(STAMP.match(line)), len(NAMED.findall(line)) > 1)
        text = bare.plain(line).partition(",")[2] if bare.stamped else bare.plain(line)
        # The comma comes last, since it is the decimal mark wherever the others are used.
        marks = [mark for mark in "\t;|," if len(split(text, mark)) > 1]
        marks += " " * (sum(bool(NUMERIC.fullmatch(word)) for word in text.split()) > 1)
        marks += [mark for mark in "\t;" if mark in text]
        return bare._replace(delimiter=next(iter(marks), ","))

    def plain(self, line: str) -> str:
        """Return a line as bare cells with one delimiter between them."""
        stamp = STAMP.match(line) if self.stamped else None
        line = line[stamp.end() :] if stamp else line
        line = NAMED.sub("", line) if self.named else line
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
            alike = shapes[line.numbers[0], line.length, line.dialect]
            alike.append(len(seen) - 1)
            if len(alike) == GLANCE:
                break
    if shapes:
        usual = max(shapes, key=lambda shape: (len(shapes[shape]), shape))
        return _head_of_numbers([_Line(text, usual[2]) for text in seen], shapes[usual])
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


def _head_of_numbers(lines: list[_Line], usual: list[int]) -> Head:
    """`usual` are the positions of the rows that have the commonest shape."""
    model = max((lines[at] for at in usual), key=lambda line: len(line.cells))
    dialect, full = model.dialect, len(model.cells)
    rows = [at for at, line in enumerate(lines) if line.is_row]
    header, units, start = [], [], next(at for at in rows if lines[at].length > 1 or at in usual)
    if dialect.named:
        names = ["time"] * dialect.stamped + NAMED.findall(model.text)
        header = names if len(names) == full else []
    elif (at := _header_line(lines, usual[0], rows[0], model)) is not None:
        # A row of units is too short to be found if the last columns have none.
        at += at + 1 < usual[0] and lines[at + 1].is_text and lines[at + 1].is_units
        start = at + 1
        while at and lines[at - 1].is_text and len(lines[at - 1].cells) >= full:
            if not lines[at].is_units:
                break
            at, units = at - 1, lines[at].cells
        header = ["time"] * dialect.stamped + lines[at].own
        if len(set(header)) < len(header) and at and lines[at - 1].length >= len(header):
            # Two rows name the columns, such as `hip,,,knee,,` above `X,Y,Z,X,Y,Z`.
            group = ""
            for column, cell in enumerate(lines[at - 1].untrimmed[: len(header)]):
                header[column] = f"{(group := cell or group)} {header[column]}".strip()
    # Where many rows end early, their writer leaves out the cells that are blank.
    lengths = sorted(lines[at].length for at in rows)[max(1, len(rows) // 10) :]
    numbers = [at for at, cell in enumerate(model.cells) if NUMERIC.fullmatch(cell)]
    least = min([numbers[-1] + 1, *lengths[:1]])
    # One number below a title is a note, such as Vicon's rate.
    early = (at for at in rows if at < start - bool(header) and all(lines[at].numbers))
    stray = [at + 1 for at in early if len(lines[at].cells) > 1 or not lines[0].is_text]
    texts = [line.text for line in lines]
    return Head(
        dialect, header, len(header) or full, texts[:start], texts[start:], units, least, stray
    )


def _header_line(lines: list[_Line], first: int, top: int, model: _Line) -> int | None:
    """Find the line that names the columns. `top` is the first row, and `first` a usual one."""

    def fits(line: _Line) -> bool:
        is_prose = line.dialect.delimiter == " " or (", " in line.text and ", " not in model.text)
        excess = len(line.cells) - len(model.cells)
        return excess == 0 or (excess > 0 and not is_prose)

    def is_timed(line: _Line) -> bool:
        key = column_key(line.cells[0])
        is_time = TIME.fullmatch(key) or FRAME.fullmatch(key) or time_unit(key)
        return len(line.cells) > 1 and bool(is_time)

    texts = [(at, line) for at, line in enumerate(lines) if line.is_text]
    found = [at for at, line in texts[::-1] if at < first and fits(line)]
    # pandas heads unnamed columns 0, 1, 2, which only the next row tells from whole numbers.
    numbers = [cell for cell in lines[top].cells if NUMERIC.fullmatch(cell)]
    if len(numbers) > 1 and numbers == [str(index) for index in range(len(numbers))]:
        has_point = any("." in line.text for line in lines[top + 1 : top + 2])
        found += [top] * (lines[top].cells[0] != "0" or has_point)
    # A board that restarts when its port is opened sends some old rows before its header.
    found += [
        at for at, line in texts if fits(line) and 1 < len(set(line.cells)) == len(line.cells)
    ]
    # A header that is too short shows that the rows are misread.
    found += [at for at, line in texts[::-1] if at < first and is_timed(line)]
    return next(iter(found), None)
