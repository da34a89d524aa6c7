"""From text to a tree of statements."""

from __future__ import annotations

import re
from dataclasses import dataclass

from qverdict.circuit.lowering import MAX_NESTING, MAX_OPERATIONS
from qverdict.errors import InputError
from qverdict.files import brief

# The statement that stands for the pragma of a matrix.
BRAKET_UNITARY = "pragma_braket_unitary"

_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_DIRECTIVE = re.compile(r"^[ \t]*(?:#?pragma\b|@\w)[^\n]*", re.MULTILINE)
_ACTING_PRAGMA = re.compile(r"braket\s+result\b.*\b(x|y|h|hermitian)\b")
_UNITARY = re.compile(r"braket\s+unitary\s*\(([^)]*)\)(.*)")
_SET = re.compile(r"(\bin\b|\[)(\s*)\{([^{};]*)\}")
# Qiskit writes a switch's target into a variable of its own first.
_SWITCH = re.compile(r"\b(switch_dummy\w{0,9}) = ([^;]{1,999});(\s*)switch \(\1\)")
_KEYWORDS = ("if", "else", "while", "for", "switch", "case", "default", "box", "gate")
_KEYWORD = re.compile(rf"({'|'.join(_KEYWORDS)})\b\s*")
_LOOP = re.compile(r"\bin\b\s*")
_BRACKET = re.compile(r"[][()]")


@dataclass(slots=True)
class Statement:
    """One statement.

    Attributes:
        line: Where it starts.
        text: All of a simple statement, or what stands between a keyword and its block.
        keyword: The word that opens a block, if there is one.
        body: The statements of that block.
        otherwise: The `else` block of an `if`.
    """

    line: int
    text: str
    keyword: str = ""
    body: list[Statement] | None = None
    otherwise: list[Statement] | None = None


def without_comments(text: str) -> str:
    """The text without comments, pragmas and annotations, with its lines where they were."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = _COMMENT.sub(lambda found: " " + "\n" * found[0].count("\n"), text)
    return _DIRECTIVE.sub(_directive, text) if "pragma" in text or "@" in text else text


def _directive(found: re.Match[str]) -> str:
    if unitary := _UNITARY.search(found[0]):
        return f"{BRAKET_UNITARY}({re.sub(r'[][ ]', '', unitary[1])}){unitary[2]};"
    if _ACTING_PRAGMA.search(found[0][:1000]):
        raise InputError(
            f"{brief(found[0].strip())} changes the measured basis, and is not supported. "
            "Write it as gates and measurements"
        )
    return ""


def read_statements(text: str) -> list[Statement]:
    """The statements of a program that has no comments."""
    if text.count(";") + text.count("{") > MAX_OPERATIONS:
        raise InputError(f"the program is over the limit of {MAX_OPERATIONS:,} statements")
    if "{" in text:
        text = _SWITCH.sub(r"\3switch (\2)", _SET.sub(r"\1\2(\3,)", text))
    *pieces, rest = re.split(r"([;{}])", text)
    block: list[Statement] = []
    open_ifs: list[tuple[Statement, int]] = []
    depth, line = 0, 1
    outer: list[tuple[list[Statement], list[tuple[Statement, int]], int]] = []
    for piece, end in zip(pieces[::2], pieces[1::2], strict=True):
        line += piece.count("\n")
        head = piece.strip()
        start = line - piece.lstrip().count("\n")
        if end == ";" and not head.startswith(_KEYWORDS):
            if head:
                block.append(Statement(start, head))
                open_ifs.clear()
        elif end == "}":
            if head or not outer:
                raise InputError(f"line {start}: a ';' is missing, or a '}}' closes nothing")
            block, open_ifs, depth = outer.pop()
        else:
            try:
                body, inner = _open(head, end, start, block, open_ifs, depth)
            except InputError as error:
                raise InputError(f"line {start}: {error}") from error
            if end == "{":
                outer.append((block, open_ifs, depth))
                block, open_ifs, depth = body, [], inner
    if outer or rest.strip():
        raise InputError(
            f"the program is cut short: it ends without a '{'}' if outer else ';'}'"
            + (f" after {brief(rest.strip())}" if rest.strip() else "")
        )
    return block


def _open(
    head: str,
    end: str,
    line: int,
    block: list[Statement],
    open_ifs: list[tuple[Statement, int]],
    depth: int,
) -> tuple[list[Statement], int]:
    """Open a block for each leading keyword, as in `else if (c)`, and return the innermost."""
    if not re.match(r"else\b", head):
        open_ifs.clear()
    opened = False
    while found := _KEYWORD.match(head):
        keyword, head, opened = found[1], head[found.end() :], True
        body: list[Statement] = []
        if keyword == "else":
            if not open_ifs:
                raise InputError("an 'else' follows no 'if'")
            statement, depth = open_ifs.pop()
            statement.otherwise = body
        else:
            cut = _header_length(keyword, head)
            block.append(statement := Statement(line, head[:cut].strip(), keyword, body))
            head = head[cut:].strip()
            if keyword == "if":
                open_ifs.append((statement, depth))
        block, depth = body, depth + 1
        if depth > MAX_NESTING:
            raise InputError(f"blocks are nested more than {MAX_NESTING} deep")
    if end == "{" and (head or not opened):
        raise InputError(f"the block {brief(head)} is not supported")
    if end == ";":
        if not head:
            raise InputError("a block is missing before the ';'")
        block.append(Statement(line, head))
    return block, depth


def _header_length(keyword: str, head: str) -> int:
    if keyword in ("if", "while", "switch"):
        return bracket_end(head, 0)
    if keyword == "for" and (found := _LOOP.search(head)):
        return bracket_end(head, found.end())
    return len(head)


def bracket_end(text: str, start: int) -> int:
    """The position after the bracket that closes the one at `start`."""
    depth = 0
    if text.startswith(("(", "["), start):
        for found in _BRACKET.finditer(text, start):
            depth += 1 if found[0] in "([" else -1
            if not depth:
                return found.end()
    raise InputError(f"a bracket is missing in {brief(text)}")
