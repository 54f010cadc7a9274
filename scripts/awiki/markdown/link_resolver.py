"""Resolving link targets to files by Obsidian's rules, and choosing the target for a file."""

import posixpath
import re

from awiki.markdown import logseq, names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

# Among this many files of one name, selecting again is cheaper than storing the result.
_MAX_UNCACHED_MATCHES = 16


def _select_match(matches: dict[str, str], prefix: str) -> str:
    """Return the first path in `matches` whose key starts with `prefix`, or else the first."""
    for key in matches:
        if key.startswith(prefix):
            return matches[key]
    return next(iter(matches.values()))


class LinkResolver:
    """Resolves link targets among `paths`, the files of a vault."""

    def __init__(self, paths: Iterable[str]) -> None:
        # Normalized file name -> normalized path -> path.
        self._paths_by_name: dict[str, dict[str, str]] = {}
        self._candidate_cache: dict[str, tuple[str, dict[str, str]]] = {}
        self._resolution_cache: dict[tuple[str, str], str | None] = {}
        self._last_source, self._last_prefix = "", "/"
        for path in paths:
            self.add_path(path)

    def add_path(self, path: str) -> None:
        key = names.normalize_name(path)
        self._paths_by_name.setdefault(key.rpartition("/")[2], {})[key] = path
        self._candidate_cache.clear()
        self._resolution_cache.clear()

    def find_by_name(self, name: str) -> list[str]:
        """Return the paths whose file name, including the extension, is `name`, ignoring case."""
        return list(self._paths_by_name.get(names.normalize_name(name), {}).values())

    def resolve_target(self, target: str, source: str) -> str | None:
        """Return the path that `target` resolves to in the note at `source`, or None."""
        if not target:
            return source
        if not (candidates := self._candidate_cache.get(target)):
            candidates = self._candidate_cache[target] = self._find_candidates(target)
        relative_target, matches = candidates
        if len(matches) < 2 and not relative_target:
            return next(iter(matches.values()), None)
        if source != self._last_source:
            self._last_source = source
            self._last_prefix = names.normalize_name(source.rpartition("/")[0]) + "/"
        prefix = self._last_prefix
        if relative_target:
            return matches.get(posixpath.normpath(posixpath.join(prefix[:-1], relative_target)))
        if len(matches) <= _MAX_UNCACHED_MATCHES:
            return _select_match(matches, prefix)
        if (target, prefix) not in self._resolution_cache:
            self._resolution_cache[target, prefix] = _select_match(matches, prefix)
        return self._resolution_cache[target, prefix]

    def is_ambiguous(self, target: str, source: str) -> bool:
        """Return whether Obsidian may resolve `target` in `source` to either of two files."""
        relative_target, matches = self._find_candidates(target)
        directory = names.normalize_name(source.rpartition("/")[0]) + "/"
        best_keys = [key for key in matches if key.startswith(directory)] or list(matches)
        return not relative_target and len(best_keys) > 1 and len(best_keys[0]) == len(best_keys[1])

    def _find_candidates(self, target: str) -> tuple[str, dict[str, str]]:
        """Return the normalized `target` if it is relative, else "", and the paths it may match.

        The paths are keyed by their normalized form, shortest first.
        """
        target_key = names.normalize_name(target)
        name = target_key.rpartition("/")[2]
        if "/" in target_key and (pages := self._find_namespace_pages(target_key)):
            return "", pages
        if "." not in name or name not in self._paths_by_name:
            target_key, name = target_key + ".md", name + ".md"
        paths = self._paths_by_name.get(name, {})
        if target_key == name and len(paths) < 2:
            return "", paths
        if target_key.startswith(("./", "../")):
            return target_key, paths
        if target_key.startswith("/") or target_key in paths:
            keys = [key for key in [target_key.lstrip("/")] if key in paths]
        else:
            suffix = "/" + target_key
            keys = sorted(sorted([key for key in paths if key.endswith(suffix)]), key=len)
        return "", {key: paths[key] for key in keys}

    def _find_namespace_pages(self, target_key: str) -> dict[str, str]:
        """Return the Logseq pages named `target_key`, such as `pages/a___b.md` for `a/b`."""
        paths = self._paths_by_name.get(target_key.replace("/", logseq.NAMESPACE_SEPARATOR) + ".md")
        return {key: path for key, path in (paths or {}).items() if logseq.is_page_path(key)}

    def make_target(self, path: str, source: str, link_format: str = "shortest") -> str:
        """Return a link target that resolves unambiguously to `path` in the note at `source`.

        `link_format` is Obsidian's setting for new links: shortest, relative or absolute.
        """
        name = path.rpartition("/")[2]
        if link_format == "relative":
            relative_path = posixpath.relpath(f"/{path}", posixpath.dirname(f"/{source}"))
            choices = [relative_path, f"./{relative_path}"]
        elif link_format == "shortest" and len(self.find_by_name(name)) == 1:
            choices = [name]
        else:
            choices = [path]
        targets = (
            target for choice in choices for target in (names.strip_md_suffix(choice), choice)
        )
        unambiguous = (target for target in targets if not self.is_ambiguous(target, source))
        return next(
            (target for target in unambiguous if self.resolve_target(target, source) == path), path
        )


def list_candidate_paths(target: str, source: str) -> list[str]:
    """Return the paths that `target` may name in the file `source`, outside Obsidian.

    A leading `/` is the root of a bundle or site, which can be any directory above `source`.
    """
    directories = [posixpath.dirname(source)]
    while target.startswith("/") and directories[-1] != posixpath.dirname(directories[-1]):
        directories.append(posixpath.dirname(directories[-1]))
    paths = (posixpath.normpath(posixpath.join(path, target.lstrip("/"))) for path in directories)
    suffixes = ("", ".md", "/index.md")
    return [path + suffix for path in paths for suffix in suffixes]


def normalize_heading(text: str) -> str:
    """Return the heading or anchor `text` in the form that Obsidian compares."""
    return " ".join(
        re.sub(r"""[!"#$%&()*+,.:;<=>?@^`{|}~/\[\]\\]""", " ", names.normalize_name(text)).split()
    )
