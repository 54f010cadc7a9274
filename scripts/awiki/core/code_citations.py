"""Citations of code: fingerprinting lines of a working tree, and checking them without git.

A page stores a citation in its `code` property as `PATH[:A-B] | PROJECT | FINGERPRINT`. The
fingerprint reveals none of the code, and ignores line endings and trailing whitespace.
"""

import os
import zlib

from awiki.core import projects, repositories
from awiki.core.errors import AwikiError
from awiki.core.record import Record

MAX_FILE_BYTES = 4 << 20
# The fingerprint of a file that did not exist.
ABSENT = "absent"
_SEPARATOR = " | "
# A polynomial hash of the lines' checksums can be rolled, so moved lines are found in one pass.
_MODULUS, _BASE = (1 << 48) - 59, 0x9E3779B97F4B
_HASH_DIGITS, _ANCHOR_DIGITS = 12, 4


class Citation(Record):
    """Lines `first_line` to `last_line` of `path` in `project`, or the whole file if both are 0.

    The `fingerprint` of a range is its hash, the anchors (short checksums) of its first and last
    line, and `xN` if the file had N copies of these lines.
    """

    path: str
    first_line: int
    last_line: int
    project: str
    fingerprint: str

    @property
    def location(self) -> str:
        if not self.first_line:
            return self.path
        suffix = f"-{self.last_line}" if self.last_line > self.first_line else ""
        return f"{self.path}:{self.first_line}{suffix}"

    def format_entry(self) -> str:
        """Return the citation as an item of the `code` property."""
        return _SEPARATOR.join((self.location, self.project, self.fingerprint))


def _is_number(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) < 10


def split_location(location: str) -> tuple[str, int, int]:
    """Return the path, first line and last line of `FILE[:A[-B]]`. Without a range both are 0."""
    path, _, line_range = location.rpartition(":")
    first, separator, last = line_range.partition("-")
    if path and _is_number(first) and int(first) and (_is_number(last) or not separator):
        return path, int(first), int(last or first)
    return location, 0, 0


def parse_entry(entry: str) -> Citation | None:
    """Return the citation in `entry`, or None if it is other text or its path leaves the tree."""
    location, *fields = map(str.strip, entry.rsplit(_SEPARATOR.strip(), 2))
    path, first_line, last_line = split_location(location)
    parts = path.replace("\\", "/").split("/")
    is_inside = not ({"", "..", ".git"} & set(map(str.lower, parts)) or os.path.splitdrive(path)[0])
    if len(fields) < 2 or not all(fields) or not is_inside or "\0" in path:
        return None
    return Citation(path, first_line, last_line, *fields) if first_line <= last_line else None


def _hash_lines(checksums: list[int]) -> int:
    value = 1
    for checksum in checksums:
        value = (value * _BASE + checksum) % _MODULUS
    return value


def _compute_checksums(data: bytes) -> list[int]:
    lines = data.removeprefix(b"\xef\xbb\xbf").splitlines()
    return list(map(zlib.crc32, map(bytes.rstrip, lines)))


def fingerprint_file(data: bytes) -> str:
    """Return the fingerprint of a whole file with the content `data`."""
    return _format_hash(_compute_checksums(data))


def _format_hash(checksums: list[int]) -> str:
    return f"{_hash_lines(checksums):0{_HASH_DIGITS}x}"


def _format_anchor(checksum: int) -> str:
    return f"{checksum:08x}"[:_ANCHOR_DIGITS]


def _find_copies(checksums: list[int], line_count: int, expected_hash: str) -> list[int]:
    """Return the first line of each run of `line_count` lines that has `expected_hash`."""
    prefix_hashes = [0]
    for checksum in checksums:
        prefix_hashes.append((prefix_hashes[-1] * _BASE + checksum) % _MODULUS)
    try:
        expected = int(expected_hash, 16)
    except ValueError:
        return []
    shift = pow(_BASE, line_count, _MODULUS)
    pairs = zip(prefix_hashes, prefix_hashes[line_count:], strict=False)
    return [
        line
        for line, (before, after) in enumerate(pairs, 1)
        if (after + (1 - before) * shift) % _MODULUS == expected
    ]


class WorkingTree:
    """The working tree that contains the directory `cwd`, or `cwd` itself outside a repository."""

    def __init__(self, cwd: str) -> None:
        cwd = os.path.realpath(cwd)
        repository = repositories.read_repository(cwd)
        self.root = repository.worktree if repository else cwd
        self.project = projects.get_project_name(cwd)
        self._checksums: dict[str, list[int] | None] = {}

    def has_citation(self, citation: Citation) -> bool:
        """Return whether `citation` refers to this tree's project."""
        return projects.is_name_of(citation.project, self.project)

    def _load_checksums(self, path: str) -> list[int] | None:
        """Return a checksum per line, or None unless `path` is a readable file inside the tree."""
        if path not in self._checksums:
            self._checksums[path] = None
            real_path = os.path.realpath(os.path.join(self.root, path))
            if real_path.startswith(os.path.join(self.root, "")) and os.path.isfile(real_path):
                try:
                    with open(real_path, "rb") as file:
                        self._checksums[path] = _compute_checksums(file.read(MAX_FILE_BYTES))
                except OSError:
                    return None
        return self._checksums[path]

    def has_file(self, path: str) -> bool:
        return self._load_checksums(path) is not None

    def cite_lines(self, path: str, first_line: int = 0, last_line: int = 0) -> Citation:
        """Return a citation of `path`, relative to the root. Raises AwikiError if it is invalid."""
        checksums = self._load_checksums(path)
        if checksums is None:
            raise AwikiError(f"cannot cite {path}: it is not a readable file in {self.root}")
        if os.path.getsize(os.path.join(self.root, path)) > MAX_FILE_BYTES:
            raise AwikiError(f"cannot cite {path}: it is over {MAX_FILE_BYTES >> 20} MB")
        if not first_line:
            return Citation(path, 0, 0, self.project, _format_hash(checksums))
        if not first_line <= last_line <= len(checksums):
            raise AwikiError(
                f"cannot cite lines {first_line}-{last_line} of {path}: "
                f"give A-B with 1 <= A <= B <= {len(checksums)}"
            )
        lines = checksums[first_line - 1 : last_line]
        copy_count = len(_find_copies(checksums, len(lines), _format_hash(lines)))
        fingerprint = _format_hash(lines) + _format_anchor(lines[0]) + _format_anchor(lines[-1])
        fingerprint += f"x{copy_count}" if copy_count > 1 else ""
        return Citation(path, first_line, last_line, self.project, fingerprint)

    def locate_citation(self, citation: Citation) -> Citation | None:
        """Return `citation` with the present line numbers of its code, or None if that changed."""
        checksums = self._load_checksums(citation.path)
        if checksums is None or citation.fingerprint == ABSENT:
            return citation if checksums is None and citation.fingerprint == ABSENT else None
        first_line, last_line = citation.first_line, citation.last_line
        expected_hash = citation.fingerprint[:_HASH_DIGITS]
        lines = checksums[first_line - 1 : last_line] if first_line else checksums
        if _format_hash(lines) == expected_hash:
            return citation
        if not first_line:
            return None
        copies = _find_copies(checksums, last_line - first_line + 1, expected_hash)
        copy_count = citation.fingerprint.partition("x")[2]
        # With fewer copies than before, the one that changed may be the cited one.
        if not copies or len(copies) < (int(copy_count) if _is_number(copy_count) else 1):
            return None
        offset = min((line - first_line for line in copies), key=abs)
        return citation.copy_with(first_line=first_line + offset, last_line=last_line + offset)

    def describe_change(self, citation: Citation) -> str:
        """Return why `citation` is stale, or "" if it is fresh."""
        if self.locate_citation(citation):
            return ""
        if not self.has_file(citation.path):
            return f"{citation.path} is gone"
        return f"{citation.location} {'was added' if citation.fingerprint == ABSENT else 'changed'}"

    def renew_citation(self, citation: Citation) -> Citation | None:
        """Return a citation of the present code at `citation`, or None if there is no such code.

        A changed range is found again by its first and last line, or else by its line numbers.
        """
        checksums = self._load_checksums(citation.path)
        if checksums is None or not citation.first_line:
            return None if checksums is None else self.cite_lines(citation.path)
        if located := self.locate_citation(citation):
            return self.cite_lines(citation.path, located.first_line, located.last_line)
        anchors = list(map(_format_anchor, checksums))
        span = citation.last_line - citation.first_line

        def find_anchor(index: int, expected_line: int, lines: range) -> int:
            anchor = citation.fingerprint[_HASH_DIGITS + index * _ANCHOR_DIGITS :][:_ANCHOR_DIGITS]
            matches = [line for line in lines if anchors[line - 1] == anchor]
            return min(matches, key=lambda line: abs(line - expected_line), default=0)

        all_lines = range(1, len(anchors) + 1)
        if span and (first_line := find_anchor(0, citation.first_line, all_lines)):
            nearby_lines = all_lines[first_line : first_line + 3 * span]
            last_line = find_anchor(1, first_line + span, nearby_lines) or first_line + span
        elif span and (last_line := find_anchor(1, citation.last_line, all_lines)):
            first_line = max(last_line - span, 1)
        else:
            first_line, last_line = citation.first_line, citation.last_line
        if first_line > len(anchors):
            return None
        return self.cite_lines(citation.path, first_line, min(last_line, len(anchors)))
