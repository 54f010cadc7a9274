"""Selecting the pages for a tool call from the cue table, in time independent of its size."""

import os

from awiki.core import path_globs, shell_commands
from awiki.core.record import Record
from awiki.search.cues import features, terms, weights
from awiki.search.cues.page_cues import Command, PageCues
from awiki.search.cues.table import GLOBAL_SCOPE, CueTable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# The text whose terms are looked up, the ids of further candidates, and a function that returns a
# page's features, or {} if the page cannot be offered.
type _Comparison = tuple[str, list[int], Callable[[PageCues], features.Features]]

EDIT, COMMAND, FAILURE = "edit", "command", "failure"
# A declared cue ranks above every inferred one, whose score is in log-odds.
DECLARED_SCORE = 100.0
_MAX_INFERRED_PAGES = 2
_MAX_SCORE_GAP = 2.0
# A term of more pages than this does not select any of them.
_MAX_TERM_PAGES = 12
_MAX_PAGES_PER_KEY = 24
_MAX_DECLARED_PAGES_PER_KEY = 100
_MAX_TERM_CANDIDATES = 6
_MAX_TEXT_CHARS = 3000
_MAX_OUTPUT_CHARS = 200_000
_MAX_TARGETS = 40
_MIN_OTHER_PROJECT_QUOTE = 0.8
_DISCOUNTED_FEATURES = (
    *("file", "directory", "command", "subcommand", "failing command"),
    *("symptom", "name in title"),
)
_CONVENTIONAL_FILE_NAMES = ("__init__", "index", "lib", "main", "mod", "package", "types", "utils")
_ERROR_WORDS = ("error", "fail", "fatal", "exception", "panic", "denied", "not found", "cannot")
_FAILURE_WORDS = (
    *(b"cannot", b"denied", b"err", b"errors", b"fail", b"failed", b"failure", b"fatal"),
    *(b"invalid", b"panic", b"panicked", b"refused"),
)
# A command that only reads has an inferred page only if that page prohibits it.
_READ_ONLY_COMMANDS = frozenset(
    (
        *("awiki", "awk", "cat", "cd", "diff", "du", "echo", "fd", "file", "find", "grep", "head"),
        *("jq", "less", "ls", "nl", "printf", "pwd", "rg", "sed", "sort", "stat", "tail", "tee"),
        *("tree", "true", "uniq", "wc", "which", "git blame", "git diff", "git grep", "git log"),
        *("git ls-files", "git show", "git status"),
    )
)


class CueQuery(Record):
    """One aspect of a tool call, whose `kind` is `EDIT`, `COMMAND` or `FAILURE`.

    `targets` are the edited paths, relative to the project and absolute, or else the command line.
    `text` is the new text or the output. `projects` are the lowercase names of the project.
    """

    kind: str
    targets: list[str]
    text: str
    projects: tuple[str, ...]


class CueMatch(Record):
    path: str
    score: float


def match_queries(table: CueTable, queries: list[CueQuery]) -> list[CueMatch]:
    """Return the matches of all `queries`, best first, with each page once."""
    matches = [match for query in queries for match in find_matches(table, query)]
    best_matches: dict[str, CueMatch] = {}
    for match in sorted(matches, key=lambda match: -match.score):
        best_matches.setdefault(match.path, match)
    return list(best_matches.values())


def summarize_query(query: CueQuery) -> str:
    """Return the text of `query` that says which passage of a page applies."""
    if query.kind == FAILURE:
        return "\n".join(filter(has_error_word, query.text.split("\n"))) or query.text
    return f"{query.targets[0]}\n{query.text}"


def find_matches(table: CueTable, query: CueQuery) -> list[CueMatch]:
    """Return the pages that declare a cue for `query`, or pass the gate by their text."""
    matcher = CueMatcher(table, query)
    matches = matcher.find_declared_matches()
    model = weights.WEIGHTS[query.kind]
    inferred = [
        CueMatch(cues.path, compute_score(model, values))
        for cues, values in matcher.compute_candidate_features()
    ]
    return matches + select_inferred_matches(inferred)


def compute_score(model: dict[str, float], values: features.Features) -> float:
    return sum([weight * values.get(name, 0) for name, weight in model.items()])


def select_inferred_matches(matches: list[CueMatch]) -> list[CueMatch]:
    """Return the best of `matches` whose score is positive and near the highest one."""
    best = sorted(matches, key=lambda match: -match.score)[:_MAX_INFERRED_PAGES]
    return [match for match in best if match.score >= max(best[0].score - _MAX_SCORE_GAP, 0)]


def list_active_commands(command_line: str) -> list[Command]:
    """Return the commands of `command_line` other than wrappers and those that only read."""
    commands = [
        Command(words)
        for words in shell_commands.split_commands(command_line)
        if not shell_commands.is_wrapper(words)
    ]
    return [
        command
        for command in commands
        if _READ_ONLY_COMMANDS.isdisjoint(command.list_anchors()[:2])
        or (command.program == "sed" and any(option[:2] == "-i" for option in command.options))
    ]


def has_error_word(text: str) -> bool:
    return any(map(text.lower().__contains__, _ERROR_WORDS))


def has_error_line(output: str) -> bool:
    """Return whether `output` reads as a failure, for a host that reports no exit status."""
    words = terms.split_words(output[-_MAX_TEXT_CHARS:].replace(" 0 ", " no "))
    return any(
        previous != b"no" and (word in _FAILURE_WORDS or word.endswith((b"error", b"exception")))
        for previous, word in zip([b"", *words], words, strict=False)
    )


def select_error_text(output: str) -> str:
    """Return about `_MAX_TEXT_CHARS` of `output`: its end, and earlier lines with errors."""
    if len(output) <= _MAX_TEXT_CHARS:
        return output
    end_chars = _MAX_TEXT_CHARS // 3
    lines = output[:-end_chars].split("\n")
    error_lines = dict.fromkeys(
        line[:300]
        for index in range(len(lines))
        if has_error_word(lines[index])
        for line in lines[index : index + 2]
    )
    error_text = "\n".join(error_lines)[: 2 * end_chars]
    return f"{error_text or output[:end_chars]}\n{output[-end_chars:]}"


class CueMatcher:
    """Compares `query` with the pages in `table`."""

    def __init__(self, table: CueTable, query: CueQuery) -> None:
        self._table = table
        self._kind = query.kind
        self._scopes = (GLOBAL_SCOPE, *query.projects)
        self._targets = query.targets[:_MAX_TARGETS]
        self._text = query.text
        self._commands: list[Command] = []
        if query.kind == COMMAND:
            command_words = shell_commands.split_commands(query.targets[0])
            self._commands = list(map(Command, command_words[:_MAX_TARGETS]))
        elif query.kind == FAILURE:
            half = _MAX_OUTPUT_CHARS // 2
            output = query.text[:half] + query.text[half:][-half:]
            self._text = terms.remove_escape_sequences(output)

    def _find_pages(self, namespace: bytes, values: set[str] | set[bytes], limit: int) -> list[int]:
        """Return the ids of the pages with a key for one of `values`, rarest key first."""
        keys = sorted([terms.hash_key(namespace, value) for value in values])
        page_weights: dict[int, float] = {}
        for postings in self._table.find_postings(keys, self._scopes, limit).values():
            for page_id, _ in postings:
                page_weights[page_id] = page_weights.get(page_id, 0) + 1 / len(postings)
        return sorted(page_weights, key=lambda page_id: -page_weights[page_id])[:limit]

    def _list_anchors(self) -> set[str]:
        if self._kind == EDIT:
            return {anchor for path in self._targets for anchor in terms.list_path_anchors(path)}
        return {anchor for command in self._commands for anchor in command.list_anchors()}

    def find_declared_matches(self) -> list[CueMatch]:
        """Return the pages with a matching cue in their properties. A longer cue scores higher."""
        limit = _MAX_DECLARED_PAGES_PER_KEY
        if self._kind == FAILURE:
            words = {b"", *terms.split_words(self._text)}
            page_ids = self._find_pages(terms.DECLARED_ERROR, words, limit)
        else:
            namespace = terms.DECLARED_PATH if self._kind == EDIT else terms.DECLARED_COMMAND
            page_ids = self._find_pages(namespace, self._list_anchors(), limit)
        output = terms.normalize_output(self._text) if page_ids and self._kind == FAILURE else ""
        matches = []
        for cues in map(self._table.load_cues, page_ids):
            if matched_cues := self._list_matched_cues(cues, output):
                specificity = max(len(cue.replace("*", "")) for cue in matched_cues)
                is_local = cues.project in self._scopes
                matches.append(CueMatch(cues.path, DECLARED_SCORE + specificity * is_local))
        return matches

    def _list_matched_cues(self, cues: PageCues, output: str) -> list[str]:
        if self._kind == FAILURE:
            return [error for error in cues.declared_errors if error in output]
        if self._kind == COMMAND:
            return [
                " ".join(words)
                for words in cues.declared_commands
                if any(command.has_prefix(Command(words)) for command in self._commands)
            ]
        # The directories above the project can match only an absolute glob.
        has_relative_path = not all(map(os.path.isabs, self._targets))
        return [
            glob
            for glob in cues.declared_paths
            for path in self._targets
            if (glob[0] == "/" or path[0] != "/" or not has_relative_path)
            and path_globs.is_path_match(glob, path)
        ]

    def _compute_overlaps(self, text: str) -> tuple[dict[int, features.TermOverlap], int]:
        """Return the overlap of `text` by page id, and the number of its terms."""
        term_by_key = {terms.hash_key(terms.TERM, term): term for term in terms.split_terms(text)}
        overlaps: dict[int, features.TermOverlap] = {}
        postings_by_key = self._table.find_postings(term_by_key, self._scopes, _MAX_TERM_PAGES + 1)
        for key, postings in postings_by_key.items():
            for page_id, bits in postings if len(postings) <= _MAX_TERM_PAGES else ():
                if page_id not in overlaps:
                    overlaps[page_id] = features.TermOverlap()
                overlaps[page_id].add_term(term_by_key[key], bits, len(postings))
        return overlaps, len(term_by_key)

    def compute_candidate_features(self) -> list[tuple[PageCues, features.Features]]:
        """Return the model's inputs for each page whose text may concern the call.

        A page that declares paths or commands has said where it applies, so no others are inferred.
        """
        text, page_ids, compute_features = {
            EDIT: self._prepare_edit,
            COMMAND: self._prepare_command,
            FAILURE: self._prepare_failure,
        }[self._kind]()
        overlaps, term_count = self._compute_overlaps(text)
        ranked_ids = sorted(overlaps, key=lambda i: -overlaps[i].total - overlaps[i].title)
        candidates = []
        for page_id in dict.fromkeys(page_ids + ranked_ids[:_MAX_TERM_CANDIDATES]):
            if values := compute_features(cues := self._table.load_cues(page_id)):
                overlap = overlaps.get(page_id) or features.TermOverlap()
                values |= features.compute_term_features(overlap, cues, term_count)
                candidates.append((cues, values | {"constant": 1}))
        _discount_shared_evidence([values for _, values in candidates])
        return candidates

    def _find_pages_by_path(self, paths: list[str]) -> list[int]:
        anchors = {anchor for path in paths for anchor in terms.list_path_anchors(path)}
        return self._find_pages(terms.FILE, anchors, _MAX_PAGES_PER_KEY)

    def _prepare_edit(self) -> _Comparison:
        paths = [path for path in self._targets if not os.path.isabs(path)]
        names = [path.rpartition("/")[2].lstrip(".").partition(".")[0] for path in paths]
        names = [name for name in names if name not in _CONVENTIONAL_FILE_NAMES]

        def compute_features(cues: PageCues) -> features.Features:
            if cues.declared_paths:
                return {}
            values = features.compute_path_features(cues, paths)
            # A page that mentions only other paths is about those, whatever its title says.
            is_elsewhere = cues.paths and not any(values.values())
            values |= features.compute_title_features(cues, [] if is_elsewhere else names)
            return values if any(values.values()) else {}

        text = "\n".join([*names, self._text[:_MAX_TEXT_CHARS]]) if paths else ""
        return text, self._find_pages_by_path(paths), compute_features

    def _prepare_command(self) -> _Comparison:
        commands = list_active_commands(self._targets[0])[:_MAX_TARGETS]
        operands = [operand for command in commands for operand in command.operands][:_MAX_TARGETS]
        paths = [operand.removeprefix("./") for operand in operands if _is_path_operand(operand)]
        subcommands = [name for command in commands for name in command.list_subcommands()[:1]]
        # As in the title "Do not run ...", this word names no action.
        subcommands = [name for name in subcommands if name != "run"]

        def compute_features(cues: PageCues) -> features.Features:
            values = features.compute_command_features(cues, self._commands)
            if cues.declared_commands or not (commands or values.get("prohibited command")):
                return {}
            if protection := features.compute_path_features(cues, paths)["path in rule"]:
                values["protected operand"] = protection
            return values and values | features.compute_title_features(cues, subcommands)

        # A path or a message says what the command is applied to, and not what it does.
        words = [
            word
            for command in commands
            for word in (command.program, *command.options, *command.list_free_operands())
            if word == command.program or not (" " in word or _is_path_operand(word))
        ]
        title_terms = set(terms.split_terms(" ".join(subcommands)))
        page_ids = [
            *self._find_pages(terms.COMMAND, self._list_anchors(), _MAX_PAGES_PER_KEY),
            *self._find_pages(terms.RULE_TITLE, title_terms, _MAX_TERM_CANDIDATES),
            *self._find_pages_by_path(paths),
        ]
        return " ".join(words)[:_MAX_TEXT_CHARS], page_ids, compute_features

    def _prepare_failure(self) -> _Comparison:
        text = terms.remove_directories(select_error_text(self._text))
        words = terms.split_words(text)
        bigrams, trigrams = (set(terms.list_ngrams(words, size)) for size in (2, 3))
        # The name of a project's own script says what failed, unlike that of an interpreter.
        scripts = [c.program for c in list_active_commands(self._targets[0]) if "/" in c.program]

        def compute_features(cues: PageCues) -> features.Features:
            values = features.compute_failure_features(cues, text, bigrams, trigrams)
            if (
                cues.project not in self._scopes
                and values["whole quote"] < _MIN_OTHER_PROJECT_QUOTE
            ):
                return {}
            return values

        page_ids = self._find_pages(terms.QUOTE, trigrams, _MAX_TERM_CANDIDATES)
        return f"{' '.join(scripts)} {text}", page_ids, compute_features


def _is_path_operand(operand: str) -> bool:
    return " " not in operand and ("/" in operand or "." in operand.strip("."))


def _discount_shared_evidence(feature_rows: list[features.Features]) -> None:
    """Weaken each kind of mention by the number of pages that have it."""
    for name in _DISCOUNTED_FEATURES:
        rows = [values for values in feature_rows if values.get(name)]
        for values in rows:
            values[name] /= len(rows) ** 0.5
