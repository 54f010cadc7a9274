"""The evidence that a page concerns a tool call, as the inputs of a logistic model."""

import math

from awiki.core import path_globs
from awiki.search.cues import page_cues, terms
from awiki.search.cues.page_cues import PROBLEM, PROHIBITED, RECOMMENDED, Command, PageCues

type Features = dict[str, float]

_MAX_QUOTE_WEIGHT = 5
_SPECIFIC_NAME_CHARS = 12


class TermOverlap:
    """The total weight of the terms that a page shares with a call, by where the page has them."""

    def __init__(self) -> None:
        self.total = self.title = self.code = self.problem = self.identifiers = 0.0
        self.title_keyword = 0.0

    def add_term(self, term: bytes, bits: int, page_count: int) -> None:
        """Add `term`, which `page_count` pages have. `bits` are those of this page's posting."""
        # Unlike IDF, this weight does not grow with the vault, in which chance matches do.
        weight = page_cues.get_term_weight(bits) / math.sqrt(page_count)
        self.total += weight
        self.title += weight * bool(bits & page_cues.IN_TITLE)
        self.title_keyword = max(self.title_keyword, weight * bool(bits & page_cues.IN_TITLE))
        self.code += weight * bool(bits & page_cues.IN_CODE)
        self.problem += weight * bool(bits & page_cues.IN_PROBLEM)
        self.identifiers += weight * term.startswith(terms.IDENTIFIER_MARKER)


def compute_term_features(overlap: TermOverlap, cues: PageCues, term_count: int) -> Features:
    """Return the features of `overlap` between the page `cues` and a call of `term_count` terms."""
    scale = 4 / math.sqrt(term_count + 8)
    return {
        "terms": math.log1p(overlap.total * scale),
        "code terms": math.log1p(overlap.code * scale),
        "problem terms": math.log1p(overlap.problem * scale),
        "identifier terms": math.log1p(overlap.identifiers * scale),
        "title terms": 2 * overlap.title / (sum(cues.title_terms.values()) + 1) * min(scale, 1),
        "rarest title term": overlap.title_keyword * min(scale, 1),
    }


def compute_title_features(cues: PageCues, names: list[str]) -> Features:
    """Return whether the title of `cues` has one of `names`: subcommands, or names of files."""
    term_sets = filter(None, map(terms.split_terms, names))
    is_named = any(name_terms.keys() <= cues.title_terms.keys() for name_terms in term_sets)
    return {"name in title": is_named / 2, "name in rule title": (is_named and cues.is_rule) / 2}


def compute_path_features(cues: PageCues, paths: list[str]) -> Features:
    """Return how the page `cues` mentions `paths`, or their directories."""
    features = dict.fromkeys(("file", "directory", "path in rule"), 0.0)
    for glob, role in cues.paths:
        # A page often abbreviates a path to its last segments.
        for path in [path for path in paths if path_globs.is_path_match(f"**/{glob}", path)]:
            directory, _, name = glob.rstrip("/").rpartition("/")
            segments = path.split("/")
            is_file = name == segments[-1]
            strength = 1.0
            if not is_file:
                # A top-level directory, or one far above the file, says little about the file.
                is_parent = len(segments) > 1 and path_globs.is_name_match(name, segments[-2])
                strength = (1 if directory else 0.6) * (1 if is_parent else 0.5)
            _raise_feature(features, "file" if is_file else "directory", strength)
            if role == PROHIBITED or (cues.is_rule and role != RECOMMENDED):
                _raise_feature(features, "path in rule", strength)
    return features


def compute_command_features(cues: PageCues, commands: list[Command]) -> Features:
    """Return how the page `cues` speaks of `commands`, or {} if they already follow its advice."""
    matched_lengths = dict.fromkeys(range(4), 0)
    has_subcommand = False
    for words, role in cues.commands:
        cue = Command(words)
        for command in [command for command in commands if command.program == cue.program]:
            has_subcommand |= bool(command.count_leading_operands(cue))
            if _is_instance(command, cue):
                matched_lengths[role] = max(matched_lengths[role], len(words))
    is_mentioned = has_subcommand or any(matched_lengths.values())
    is_mentioned = is_mentioned or any(
        _has_word(cues, word) for c in commands for word in (c.program, *c.list_subcommands()[:1])
    )
    given_roles, missing_roles = set[int](), set[int]()
    for option, role in cues.options if is_mentioned else ():
        is_given = any(option in command.options for command in commands)
        (given_roles if is_given else missing_roles).add(role)
    # The longest match decides, as when `pytest` is prohibited and `uv run pytest` recommended.
    is_compliant = matched_lengths[RECOMMENDED] > max(
        matched_lengths[PROHIBITED], matched_lengths[PROBLEM]
    )
    if not is_mentioned or (is_compliant and PROHIBITED not in given_roles):
        return {}
    strengths = {role: min(length, 3) / 3 for role, length in matched_lengths.items()}
    requires_option = cues.is_rule and not missing_roles <= {PROHIBITED}
    return {
        "command": max(strengths.values()),
        "command in rule": max(strengths.values()) * cues.is_rule,
        "failing command": strengths[PROBLEM],
        "prohibited command": float(bool(matched_lengths[PROHIBITED]) or PROHIBITED in given_roles),
        "subcommand": has_subcommand / 2,
        "option": bool(given_roles) / 2,
        "missing option": float(has_subcommand and requires_option and not given_roles),
    }


def _has_word(cues: PageCues, word: str) -> bool:
    return b" %b " % b" ".join(terms.split_words(word)) in b" %b " % cues.words


def _is_instance(command: Command, cue: Command) -> bool:
    """Return whether `command` has the prefix `cue`, in which a path is only an example."""
    remaining = cue.operands[(count := command.count_leading_operands(cue)) :]
    has_operands = not remaining or (
        all("/" in operand for operand in remaining)
        and any("/" in operand for operand in command.operands[count:])
    )
    return has_operands and all(map(command.has_option, cue.options))


def compute_failure_features(
    cues: PageCues, output: str, bigrams: set[bytes], trigrams: set[bytes]
) -> Features:
    """Return how much the page `cues` quotes of `output`, which has `bigrams` and `trigrams`."""
    features = dict.fromkeys(("quote", "whole quote", "symptom"), 0.0)
    for name in cues.symptoms:
        if name in output:
            _raise_feature(features, "symptom", min(len(name) / _SPECIFIC_NAME_CHARS, 1))
    for words, specific_count in cues.quotes:
        matches = [bigram in bigrams for bigram in terms.list_ngrams(words, 2)]
        fraction = sum(matches) / len(matches)
        weight = min(specific_count + len(words) / 3, _MAX_QUOTE_WEIGHT) / _MAX_QUOTE_WEIGHT
        _raise_feature(features, "quote", (fraction > 0.5) * fraction * weight)
        if fraction == 1 and len(words) > 2:
            _raise_feature(features, "whole quote", weight)
    shared_trigrams = trigrams.intersection(terms.list_ngrams(cues.words.split(), 3))
    features["phrases"] = math.log1p(len(shared_trigrams)) / 2
    return features


def _raise_feature(features: Features, name: str, value: float) -> None:
    features[name] = max(features[name], value)
