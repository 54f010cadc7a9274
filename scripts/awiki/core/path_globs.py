"""Matching a path against a glob as .gitignore does. `fnmatch` would make the hook import `re`."""

_MAX_ALTERNATIVES = 64


def expand_braces(glob: str) -> list[str]:
    """Return up to `_MAX_ALTERNATIVES` alternatives of `glob`: `*.{c,h}` gives `*.c` and `*.h`."""
    pending, expanded = [glob], list[str]()
    while pending and len(expanded) < _MAX_ALTERNATIVES:
        head, closing, tail = (candidate := pending.pop()).partition("}")
        prefix, opening, choices = head.rpartition("{")
        if opening and closing:
            pending += [prefix + choice + tail for choice in reversed(choices.split(","))]
        else:
            expanded.append(candidate)
    return expanded


def has_wildcard(text: str) -> bool:
    return "*" in text or "?" in text or "[" in text


def is_path_match(glob: str, path: str) -> bool:
    """Return whether `glob` matches `path` or one of its directories. Both are separated by `/`.

    `**` matches any number of directories. A glob without an inner `/` matches at any depth.
    """
    if "/" not in glob.rstrip("/"):
        glob = f"**/{glob}"
    segments = [segment for segment in path.split("/") if segment]
    matched_counts = {0}
    for pattern in glob.split("/"):
        if pattern == "**" and matched_counts:
            matched_counts = set(range(min(matched_counts), len(segments) + 1))
        elif pattern not in ("", "."):
            matched_counts = {
                count + 1
                for count in matched_counts
                if count < len(segments) and is_name_match(pattern, segments[count])
            }
    return bool(matched_counts)


def is_name_match(pattern: str, name: str) -> bool:
    """Return whether `name` matches `pattern`, which may have `*`, `?` and `[...]`."""
    # Web frameworks put brackets in file names, as in `[id].tsx`.
    if pattern == name or not has_wildcard(pattern):
        return pattern == name
    offsets, index = {0}, 0
    while index < len(pattern) and offsets:
        char = pattern[index]
        end = max(pattern.find("]", index + 2), index) if char == "[" else index
        token, index = pattern[index : end + 1], end + 1
        if token == "*":
            offsets = set(range(min(offsets), len(name) + 1))
        else:
            offsets = {
                offset + 1
                for offset in offsets
                if offset < len(name) and _is_char_match(token, name[offset])
            }
    return len(name) in offsets


def _is_char_match(token: str, char: str) -> bool:
    if len(token) == 1:
        return token in ("?", char)
    is_negated = token[1] in "!^"
    members = token[1 + is_negated : -1]
    is_in_range = any(
        members[index] == "-" and members[index - 1] <= char <= members[index + 1]
        for index in range(1, len(members) - 1)
    )
    return is_negated != (is_in_range or char in members)
