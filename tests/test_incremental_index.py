"""An edit reindexes only the chunks that it changed, and a large note is parsed in segments."""

import marshal
import random
import sqlite3

import pytest

from awiki import Wiki
from awiki.index import database, entries
from awiki.markdown import passages, segments
from awiki.vault import layout, loader

_BLOCKS = (
    "## Heading {n}\n",
    "Setext {n}\n---\n",
    "word{n} with #tag{m} and `#code` 🦭 " + "filler text " * 20 + "\n",
    "- item {n}\n\n    continued #listed\n",
    "```\n# code {n}\n\n#fenced\n\nmore\n```\n",
    "%%\n\nhidden{n}\n\n# hidden heading\n\n%%\n",
    "text <!--\n\ncomment{n} #commented\n\n-->\n",
    "$$\n\nx #math\n\n$$\n",
    "<div hidden>\n\nelement{n}\n\n</div>\n",
    "see <title>\n\ntitle{n}\n\n</title>\n",
)


def generate_body(block_count):
    generator = random.Random(1)
    return "\n".join(generator.choice(_BLOCKS).format(n=n, m=n % 9) for n in range(block_count))


def read_chunks(vault):
    query = "SELECT parts.id, line, text, headings FROM parts JOIN pages ON pages.id = page"
    rows = database.query_index(
        loader.open_vault(vault.root),
        lambda db: db.execute(f"{query} WHERE path = 'long.md' ORDER BY line, parts.id").fetchall(),
    )
    return [row[0] for row in rows], [(*row[1:3], marshal.loads(row[3])) for row in rows]


def read_terms(home):
    (path,) = home.glob(".cache/awiki/vaults/*/index.sqlite")
    db = sqlite3.connect(path)
    db.execute("CREATE VIRTUAL TABLE temp.terms USING fts5vocab(main, words, col)")
    terms = db.execute("SELECT * FROM terms").fetchall()
    db.close()
    return terms


@pytest.fixture
def small_segments(monkeypatch):
    monkeypatch.setattr(passages, "LARGE_NOTE_BYTES", 1000)
    monkeypatch.setattr(segments, "_MEAN_GAP_BYTES", 400)
    monkeypatch.setattr(segments, "_MIN_GAP_BYTES", 100)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "ending", ["", "\n%%\n\nunclosed\n\n" + "paragraph\n\n" * 200], ids=["closed", "unclosed"]
)
def test_segments_parse_like_the_whole_note(vault, small_segments, monkeypatch, newline, ending):
    text = f"\ufeff---\ntags: [first]\n\ntitle: Long\n---\n{generate_body(400)}{ending}"
    (vault / "long.md").write_bytes(text.replace("\n", newline).encode())
    opened_vault = loader.open_vault(vault.root)

    def parse_note():
        row, keys, chunks = entries.build_entry(
            opened_vault.root, layout.Layout(opened_vault), "long.md"
        )
        headings = sorted({item for chunk, _ in chunks for item in marshal.loads(chunk[1])})
        visible_text = b"".join(chunk[2] for chunk, _ in chunks)
        source_text = b"".join(chunk[3] or chunk[2] for chunk, _ in chunks)
        return len(chunks), (row[:-1], keys, headings, visible_text, source_text)

    segmented_count, segmented = parse_note()
    monkeypatch.setattr(passages, "LARGE_NOTE_BYTES", 1 << 30)
    whole_count, whole = parse_note()
    assert segmented == whole
    assert segmented_count > 5 * whole_count or newline == "\r"


@pytest.mark.parametrize("fraction", [0, 0.5, 1])
def test_edit_keeps_other_chunks_and_equals_a_rebuild(vault, home, small_segments, fraction):
    body = "".join(f"`#tag{n}` #tag{n} " for n in range(9)) + "#listed\n\n" + generate_body(400)
    vault.write("long.md", body)
    old_ids, _ = read_chunks(vault)
    offset = body.rfind("\n## ", 0, int(len(body) * fraction)) + 1
    vault.write("long.md", f"{body[:offset]}walrus\n\ninserted\n\n{body[offset:]}")
    new_ids, chunks = read_chunks(vault)
    assert 1 <= len(set(new_ids) - set(old_ids)) <= 4 < len(old_ids) // 3
    terms = read_terms(home)
    database.clear_index(loader.open_vault(vault.root))
    assert (read_chunks(vault)[1], read_terms(home)) == (chunks, terms)


@pytest.mark.parametrize("template", ["---\nprivate: true\n---\n{}", "short"])
def test_only_changed_segments_are_parsed_and_removed_text_is_not_cached(
    vault, home, small_segments, monkeypatch, template
):
    body = generate_body(400)
    vault.write("long.md", body)
    read_chunks(vault)
    parsed_segments, summarize_segment = [], entries._summarize_segment
    monkeypatch.setattr(
        entries,
        "_summarize_segment",
        lambda segment: parsed_segments.append(segment) or summarize_segment(segment),
    )
    vault.write("long.md", f"## Walrus\n\n{body}")
    read_chunks(vault)
    # The vault's own notes are parsed again if they were too recent for a stable signature.
    assert 1 <= sum(segment.path == "long.md" for segment in parsed_segments) <= 2
    vault.write("long.md", template.format(body))
    assert len(read_chunks(vault)[0]) == (template == "short")
    (path,) = home.glob(".cache/awiki/vaults/*/index.sqlite")
    assert b"Heading" not in path.read_bytes()


def test_unclosed_frontmatter_of_large_note_is_private(vault, small_segments):
    vault.write(
        "long.md", "---\n" + "".join(f"key{n}: value\n\n" for n in range(400)) + "private: true"
    )
    assert read_chunks(vault) == ([], [])


@pytest.mark.parametrize("header", ["title: Other", "tags: [added]", "private: true"])
def test_property_edit_equals_a_rebuild(vault, home, header):
    body = "".join(f"word{number % 200}\n" for number in range(9000))
    vault.write("long.md", f"---\ntype: note\n---\n{body}")
    read_chunks(vault)
    vault.write("long.md", f"---\ntype: note\n{header}\n---\n{body}")
    chunks, terms = read_chunks(vault)[1], read_terms(home)
    if header.startswith("private"):
        (path,) = home.glob(".cache/awiki/vaults/*/index.sqlite")
        assert b"word11" not in path.read_bytes()
    database.clear_index(loader.open_vault(vault.root))
    assert (read_chunks(vault)[1], read_terms(home)) == (chunks, terms)


def test_chunks_of_one_line_stay_in_order(vault):
    line = " ".join(f"word{number % 300:05}" for number in range(8000))
    vault.write("long.md", line)
    read_chunks(vault)
    vault.write("long.md", edited := line.replace("word00001", "edit00001", 1))
    assert "".join(text for _, text, _ in read_chunks(vault)[1]) == edited


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "ending",
    ["", "\n```\nopen\n\n" + "code\n\n" * 200, "\n- last\n\n\n"],
    ids=["paragraph", "open fence", "list"],
)
def test_append_to_large_note_equals_ordinary_append(
    vault, small_segments, monkeypatch, newline, ending
):
    text = f"---\nupdated: 2020-01-01\n---\n{generate_body(200)}{ending}".replace("\n", newline)
    contents = []
    for threshold in (1000, 1 << 30):
        monkeypatch.setattr(passages, "LARGE_NOTE_BYTES", threshold)
        (vault / "long.md").write_bytes(text.encode())
        Wiki(vault.root).save("- key ghp_" + "a1B2c3" * 6, page="long.md", append=True)
        contents.append((vault / "long.md").read_bytes())
    assert contents[0] == contents[1] != text.encode()
    assert b"ghp_" not in contents[0]


@pytest.mark.parametrize(
    ("text", "literal"),
    [
        ("273 \u212aelvin", "3 kelvin"),
        ("STRA\u017fSE", "strasse"),
        ("ПРИВЕТ мир", "привет МИР"),
        ("100% a_b\\c", "0% A_B\\c"),
        ("日本語", "本語"),
        ("one\ntwo", "ONE\ntwo"),
        ("%% concealed %%", "concealed"),
    ],
)
def test_literal_search_matches_every_case_variant(vault, text, literal):
    vault.write("match.md", text)
    vault.write("other.md", "1000 axb\\c")
    assert [hit.path for hit in Wiki(vault.root).search("", fixed=[literal])] == ["match.md"]
