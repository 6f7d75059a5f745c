"""Reads the worked examples out of a page of the manual.

In a `console` block, a line that starts with `$ ` is a command, and the lines after it are what it prints, with `...`
for whatever is left out. A block whose paragraph ends with "as `NAME`:" is a file that the reader saves.
"""

import doctest
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
_BLOCK = re.compile(r"(?:\bas\s`(?P<name>[\w.-]+)`:\n\n)?^```(?P<language>\w+)\n(?P<text>.*?)^```", re.S | re.M)


@dataclass
class SavedFile:
    name: str
    text: str


@dataclass
class Command:
    line: str
    shown: str

    def is_true_to(self, printed):
        """Spacing is ignored, and so is a whole number's `.0`, which only some versions of jq keep."""
        shown, printed = (re.sub(r"(?<=\d)\.0\b", "", text) for text in (self.shown, printed))
        return doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)


def blocks(page, language):
    return [block["text"] for block in _blocks(page) if block["language"] == language]


def steps(page):
    """The files that a reader saves and the commands that they type, in the page's order."""
    for block in _blocks(page):
        if block["name"]:
            yield SavedFile(block["name"], block["text"])
        elif block["language"] == "console":
            yield from map(_command, re.split(r"^\$ ", block["text"], flags=re.M)[1:])


def _blocks(page):
    return _BLOCK.finditer(page.read_text(encoding="utf-8"))


def _command(text):
    line, *rest = text.splitlines()
    while _goes_on(line):
        line += "\n" + rest.pop(0)
    return Command(line, "\n".join(rest))


def _goes_on(line):
    try:
        shlex.split(line)
    except ValueError:  # A quote is still open, or the line ends in a backslash.
        return True
    return line.endswith(("|", "&&"))
