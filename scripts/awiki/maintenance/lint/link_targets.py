"""Finding the intended target of a broken link, by exact or fuzzy match."""

import difflib
import os
import posixpath
import re
from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property
from itertools import chain

from awiki.index import tokenizer
from awiki.index.catalog import Page
from awiki.markdown import names
from awiki.markdown.link_resolver import list_candidate_paths

# The number of candidates taken from each side of the query's position in a sorted list.
_SEARCH_RADIUS = 2
_MIN_SIMILARITY = 0.87
_MAX_NAME_CHARS = 120


class FuzzyMatcher:
    """Looks up values by name, ignoring case, accents, whitespace and punctuation."""

    def __init__(self, items: Iterable[tuple[str, str]]) -> None:
        """`items` are `(name, value)`. For duplicate names, the first value is used."""
        values_by_name: dict[str, str] = {}
        for name, value in items:
            values_by_name.setdefault(name, value)
        keys = _normalize_names(list(reversed(values_by_name)))
        self._values = dict(zip(keys, reversed(values_by_name.values()), strict=False))

    @cached_property
    def _sorted_keys(self) -> tuple[list[str], list[str]]:
        """The sorted keys, and the sorted reversed keys."""
        return sorted(self._values), sorted(key[::-1] for key in self._values)

    def find_closest(self, name: str) -> str:
        """Return the value of `name`, or of a name that differs from it by a typo, or ""."""
        key = _normalize_names([name])[0]
        if not key or key in self._values:
            return key and self._values[key]
        # A typo leaves the prefix or the suffix intact, so the match is adjacent in one order.
        candidates = set()
        for keys, step in zip(self._sorted_keys, (1, -1), strict=True):
            index = bisect_left(keys, key[::step])
            adjacent_keys = keys[max(index - _SEARCH_RADIUS, 0) : index + _SEARCH_RADIUS]
            candidates.update([adjacent_key[::step] for adjacent_key in adjacent_keys])
        # Different digits mean another date or version, not a typo.
        digits = re.findall(r"\d", key)
        eligible_keys = [other for other in candidates if re.findall(r"\d", other) == digits]
        matches = difflib.get_close_matches(key, eligible_keys, 1, _MIN_SIMILARITY)
        return self._values[matches[0]] if matches else ""


def _normalize_names(raw_names: list[str]) -> list[str]:
    """Return the lookup key of each name. They are folded in one call, which is faster."""
    lines = "\n".join([name[:_MAX_NAME_CHARS].replace("\n", " ") for name in raw_names])
    return tokenizer.fold_text(lines, expand=False).replace(b" ", b"").decode().split("\n")


def extract_destination(link_text: str) -> str:
    """Return the file and anchor in `link_text`, without the brackets and the display text."""
    if link_text.endswith("]]"):
        return "".join(names.split_wikilink(link_text.removeprefix("!"))[:2]).strip()
    if definition := re.fullmatch(r"\[[^\[\]]*\]:\s*<?(.*?)>?", link_text):
        return definition[1]
    _, separator, remainder = link_text.rpartition("](")
    if not separator:
        return link_text
    remainder = remainder[:-1].strip()
    return remainder[1:].partition(">")[0] if remainder.startswith("<") else remainder.split()[0]


def has_unique_linkable_path(paths: list[str]) -> bool:
    """Return whether `paths` has exactly one path, and a wikilink can contain that path."""
    return len(paths) == 1 and set(paths[0]).isdisjoint("#^[]|")


class LinkTargetFinder:
    """Matches `pages` by title, alias and `source_file`, and `paths` by file name."""

    def __init__(self, pages: list[Page], paths: list[str]) -> None:
        self._paths = sorted(paths)
        self._fuzzy_match_cache: dict[str, str] = {}
        self._paths_by_title: dict[str, list[str]] = {}
        self._source_files_by_path: dict[str, str] = {}
        self._paths_by_source_file: dict[str, list[str]] = {}
        for page in pages:
            if isinstance(source_file := page.properties.get("source_file"), str):
                self._source_files_by_path[page.path] = source_file
                self._paths_by_source_file.setdefault(names.normalize_name(source_file), []).append(
                    page.path
                )
            for name in {page.title.strip(), *page.aliases}:
                self._paths_by_title.setdefault(names.normalize_name(name), []).append(page.path)

    def find_exact_matches(self, path: str, target: str, link_text: str) -> tuple[list[str], str]:
        """Return the pages that a link names by source file, title or alias, and the matched name.

        The link is in the note at `path`, with source text `link_text` and parsed `target`. The
        name may include the anchor, because Obsidian parses `[[C# tips]]` as a heading in note C.
        """
        if source_file := self._source_files_by_path.get(path):
            for key in map(names.normalize_name, list_candidate_paths(target, source_file)):
                if paths := self._paths_by_source_file.get(key):
                    return paths, target
        root_relative_paths = (
            list_candidate_paths(target, path) if self._may_be_site_path(target) else []
        )
        for key in map(names.normalize_name, root_relative_paths):
            if key in self._paths_by_key:
                return [self._paths_by_key[key]], target
        for name in (extract_destination(link_text), target, names.strip_md_suffix(target)):
            if paths := self._paths_by_title.get(names.normalize_name(name)):
                return list(dict.fromkeys(paths)), name
        return [], ""

    def _may_be_site_path(self, target: str) -> bool:
        """Return False if `target` matches under no ancestor, without trying each ancestor."""
        if not target.startswith("/"):
            return False
        name = names.normalize_name(posixpath.normpath(target).rpartition("/")[2])
        return not name or not self._path_components.isdisjoint((name, f"{name}.md"))

    @cached_property
    def _path_components(self) -> set[str]:
        """The name of every file, and of the directory that directly contains it."""
        return {name for key in self._paths_by_key for name in key.rsplit("/", 2)[-2:]}

    @cached_property
    def _paths_by_key(self) -> dict[str, str]:
        return {names.normalize_name(path): path for path in self._paths}

    @cached_property
    def _matcher(self) -> FuzzyMatcher:
        stems = ((names.get_stem(path), path) for path in self._paths)
        titles = ((name, paths[0]) for name, paths in self._paths_by_title.items())
        attachments = (
            (os.path.splitext(names.get_stem(path))[0], path)
            for path in self._paths
            if not names.is_note(path)
        )
        return FuzzyMatcher(chain(stems, titles, attachments))

    def find_fuzzy_match(self, target: str) -> str:
        """Return the path of a file in any directory whose name is close to `target`, or ""."""
        if target not in self._fuzzy_match_cache:
            name = names.get_stem(target.replace("\\", "/"))
            self._fuzzy_match_cache[target] = self._matcher.find_closest(name)
        return self._fuzzy_match_cache[target]
