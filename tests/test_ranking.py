"""Matching, result order, and the relevance gate of the prompt hook."""

import datetime
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from awiki import Wiki
from awiki.index import languages, tokenizer
from awiki.markdown import passages

FILLER_NOTES = {
    f"other {n}.md": f"Minutes of meeting {n}: the user had a name for it." for n in range(8)
}


def create_wiki(directory, notes):
    for path, text in {**FILLER_NOTES, **notes}.items():
        directory.write(path, text)
    return Wiki(str(directory.root))


def search_paths(wiki, query, **options):
    return [hit.path for hit in wiki.search(query, **options)]


@pytest.mark.parametrize(
    ("text", "query"),
    [
        (unicodedata.normalize("NFD", "Le café de la gare"), "CAFÉ"),
        ("Die Straße ist gesperrt", "strasse"),
        ("Call getUserName first", "getUserName"),
        ("Call parseHttpHeader first", "http header"),
        ("Call parse_http_header first", "parseHttpHeader"),
        ("It lives in src/billing/tax_rules.py", "billing/tax_rules.py"),
        ("It failed with ERR_SSL_42 and E0382", "e0382"),
        ("The OS was reinstalled", "os version"),
        ("We bought a larger disk", "did we buy anything"),
        ("Kubernetes restarts it", "kuberentes"),
        ("Kubernetes restarts it", "kubrnetes"),
        ("Kubernetes restarts it", "kubarnetes"),
        ("Мы отказались от кэширования", "кэширование"),
        ("我们放弃了缓存服务器", "为什么放弃缓存"),
        ("キャッシュを削除しました", "キャッシュ"),
        ("데이터베이스를 옮겼다", "데이터베이스"),
        ("เราเลิกใช้ฐานข้อมูลเก่า", "ฐานข้อมูลอะไร"),
        ("ذهبنا إلى المكتبة", "مكتبة"),
        ("हमने पुराना सर्वर हटाया", "सर्वर क्या है"),
    ],
)
def test_query_matches_word_variants(directory, text, query):
    assert search_paths(create_wiki(directory, {"a.md": text}), query)[:1] == ["a.md"]


def test_spell_correction_skips_dissimilar_words_and_phrases(directory):
    wiki = create_wiki(directory, {"a.md": "Something new about Kubernetes"})
    assert search_paths(wiki, "negative") == search_paths(wiki, '"kuberentes"') == []


def test_single_word_query_does_not_match_short_shared_prefix(directory):
    assert search_paths(create_wiki(directory, {"a.md": "A construction site"}), "constraint") == []


def test_whole_identifier_outranks_its_separate_words(directory):
    notes = {"a.md": "The size of the pool is at its max.", "b.md": "We set max_pool_size to nine."}
    assert search_paths(create_wiki(directory, notes), "max_pool_size") == ["b.md", "a.md"]


@pytest.mark.parametrize("query", ["retry", "How To"])
def test_exact_title_or_alias_ranks_first(directory, query):
    notes = {f"retry {n}.md": "How to retry, and how to retry a retry." for n in range(60)}
    notes["a.md"] = "---\ntitle: Retry\naliases: [how to]\n---\nThree times.\n"
    assert search_paths(create_wiki(directory, notes), query)[0] == "a.md"


def test_word_in_shared_footer_keeps_its_title_weight(directory):
    footer = '\n\n<span class="git">[Edit](https://example.com/git)</span>\n'
    notes = {f"page {n}.md": "Sync it. " * (n < 40) + footer for n in range(150)}
    notes["Git plugin.md"] = "![badge](https://example.com/git.svg)\n\nBacks up with Git." + footer
    best = create_wiki(directory, notes).search("how do I sync with git")[0]
    assert (best.path, best.line, best.snippet) == ("Git plugin.md", 3, "Backs up with Git.")


def test_snippet_includes_matching_url(directory):
    wiki = create_wiki(
        directory, {"a.md": "An opening.\n\nSee [this](https://example.com/zebra).\n"}
    )
    assert "example.com/zebra" in wiki.search("zebra")[0].snippet


def test_unmatched_phrase_is_optional_only_in_full_sentence(directory):
    wiki = create_wiki(directory, {"a.md": "We read The Hobbit in spring."})
    assert search_paths(wiki, 'when did we read "The Hobbit, part one"') == ["a.md"]
    assert search_paths(wiki, 'read "The Hobbit, part one"') == []


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("deploy yesterday", "recent.md"),
        ("deploy last week", "recent.md"),
        ("what happened yesterday", "recent.md"),
        ("deploy 3 weeks ago", "earlier.md"),
        ("deploy in March 2019", "march.md"),
        ("deploy on 2019-05-06", "may.md"),
        ("deploy on the 2nd of May, 2019", "may.md"),
    ],
)
def test_page_in_query_date_range_ranks_first(directory, query, expected):
    today = datetime.date.today()
    dates = {"march.md": "2019-03-10", "may.md": "2019-05-06"}
    for name, days in (("recent.md", 1), ("earlier.md", 21)):
        dates[name] = today - datetime.timedelta(days)
    notes = {path: f"---\nupdated: {day}\n---\nThe deploy." for path, day in dates.items()}
    assert search_paths(create_wiki(directory, notes), query)[0] == expected


def make_superseded_note(successor):
    return f"---\nstatus: superseded\nsuperseded_by: {successor}\n---\nQueues use RabbitMQ.\n"


@pytest.mark.parametrize(
    "successor", ['"[[new]]"', "[[new]]", '"[[d/new#Why|it]]"', "d/new.md", "new", "The new way"]
)
def test_successor_resolves_by_link_path_name_or_title(directory, successor):
    notes = {"old.md": make_superseded_note(successor), "d/new.md": "# The new way\n\nKafka.\n"}
    assert search_paths(create_wiki(directory, notes), "rabbitmq") == ["d/new.md", "old.md"]


def test_successor_chain_ranks_newest_first_and_cycle_terminates(directory):
    wiki = create_wiki(
        directory,
        {"a.md": make_superseded_note("b"), "b.md": make_superseded_note("c"), "c.md": "Kafka."},
    )
    assert search_paths(wiki, "rabbitmq")[0] == "c.md"
    directory.write("c.md", make_superseded_note("a"))
    assert sorted(search_paths(wiki, "rabbitmq")) == ["a.md", "b.md", "c.md"]


def test_private_successor_is_excluded(directory):
    notes = {"old.md": make_superseded_note("new"), "new.md": "---\nprivate: true\n---\nKafka."}
    assert search_paths(create_wiki(directory, notes), "rabbitmq") == ["old.md"]


def test_score_is_independent_of_vault_size(directory):
    wiki = create_wiki(directory, {"a.md": "Otters hold hands."})
    small_vault_score = wiki.search("otters hands")[0].score
    for number in range(400):
        directory.write(f"more {number}.md", "Comets have tails.")
    assert wiki.search("otters hands")[0].score == pytest.approx(small_vault_score, rel=0.3)


@pytest.mark.parametrize(
    ("prompt", "has_pointers"),
    [
        ("could we put redis in front of this?", True),
        ("Add a box to the login form in views.py. Are sessions in Postgres? Write a test.", True),
        ("fix the failing test in parser.py", False),
        ("remove the second line, since it failed twice", False),
    ],
)
def test_single_page_vault_offers_pointers_only_for_relevant_prompts(vault, prompt, has_pointers):
    text = "We removed Redis. Sessions live in a Postgres table, as a second store failed twice."
    vault.write("decisions/redis.md", f"# Why we dropped Redis\n\n{text}\n")
    assert bool(Wiki(str(vault.root)).context(prompt)) == has_pointers


def test_stop_words_are_in_folded_form():
    for stop_words in languages._STOP_WORD_SETS:
        assert set(tokenizer.fold_text(b" ".join(stop_words).decode()).split()) == stop_words


@given(st.lists(st.sampled_from(["![", "](http", ")", "%%", "<a ", ">", "\n", "x"])).map("".join))
def test_strip_markup_preserves_line_count(text):
    assert passages.strip_markup(text).count("\n") == text.count("\n")


def write_conversation(directory, name, request, response=""):
    header = f"---\ntitle: {request}\ntype: conversation\n"
    directory.write(f"raw/sessions/{name}.md", f"{header}---\n## user\n\n{request}\n\n{response}")
    page = f"{header}sources: [raw/sessions/{name}.md]\n---\n## Request\n\n{request}"
    directory.write(f"sessions/{name}.md", page)


@pytest.mark.parametrize("conversation_count", [1, 7, 40])
def test_note_outranks_conversations_that_repeat_the_query(directory, conversation_count):
    question = "how big should the database connection pool be?"
    for number in range(conversation_count):
        write_conversation(directory, f"talk {number}", question)
    wiki = create_wiki(directory, {"sizing.md": "The database allows a pool of 20 connections."})
    assert search_paths(wiki, question)[0] == "sizing.md"
    assert wiki.recall(question, 200).split("\n[")[1].startswith("sizing.md")


def test_conversation_outranks_note_with_lower_coverage(directory):
    write_conversation(directory, "talk", "redis fails with a TLS handshake error")
    wiki = create_wiki(directory, {"cache.md": "Redis is the cache."})
    assert search_paths(wiki, "redis TLS handshake error") == ["sessions/talk.md", "cache.md"]


def test_transcript_is_returned_when_its_page_lacks_the_match(directory):
    write_conversation(
        directory, "talk", "tidy the cache", "The cache stampede came from synchronised TTLs"
    )
    hits = create_wiki(directory, {}).search("cache stampede synchronised TTLs")
    assert [(hit.path, "stampede" in hit.snippet) for hit in hits] == [
        ("raw/sessions/talk.md", True)
    ]


def test_superseded_page_hides_its_source(vault):
    old = "---\nstatus: superseded\nsources: [raw/paper.md]\n---\nwalrus tusks"
    wiki = create_wiki(vault, {"old.md": old, "raw/paper.md": "walrus tusks"})
    assert search_paths(wiki, "walrus tusks") == ["old.md"]


@pytest.mark.parametrize("glob", ["zoo", "zoo/", "zoo/*.md", "**/w*.md"])
def test_include_accepts_directory_or_glob(directory, glob):
    wiki = create_wiki(directory, {"zoo/w.md": "walrus", "zoology/x.md": "walrus"})
    assert search_paths(wiki, "walrus", include=[glob]) == ["zoo/w.md"]


def test_context_offers_page_titled_with_frequent_term(vault):
    for number in range(300):
        subject = "a zettelkasten" if number % 15 == 0 else "a diary"
        vault.write(f"projects/{number}.md", f"Someone keeps {subject}.")
    vault.write("projects/Zettelkasten.md", "A box of linked slips.")
    wiki = Wiki(str(vault.root))
    assert wiki.context("what is a zettelkasten?")[0].path == "projects/Zettelkasten.md"
    assert wiki.context("port the zettelkasten exporter to rust and profile it") == []


def test_generic_word_matches_inflection_with_doubled_consonant():
    assert all(map(languages.is_generic_word, ["running", "getting", "stopped"]))
    assert not languages.is_generic_word("redis")


def test_signal_and_stage_names_are_stable(vault):
    """These names are stored in traces and returned in JSON results."""
    text = "The walrus colony lives on sea ice near [[b]]."
    notes = {f"far {number}.md": f"walrus alpha{number} beta{number}" for number in range(9)}
    notes |= {
        "a.md": f"---\ntitle: Walrus colony\ntags: [walrus]\nsources: [raw/a.md]\n---\n{text}",
        "b.md": "---\nupdated: 2019-03-10\n---\nA walrus lives on sea ice all winter.",
        "c.md": "---\nsources: [raw/c.md]\n---\nNotes on a colony and on one walrus.",
        "old.md": f"---\nstatus: superseded\nsuperseded_by: new\n---\n{text}",
        "new.md": "Seals.",
        "raw/c.md": "---\ntitle: Walrus colony survey\n---\nwalrus colony, walrus colony",
        "raw/d.md": "walrus",
    }
    wiki = create_wiki(vault, notes)
    wiki.show("./b.md")
    hits = wiki.search("walrus colony", 30) + wiki.search("walrus in March 2019", 30)
    assert {name for hit in hits for name in hit.signals} == {
        *("page", "sentence", "pairs", "title", "labels", "time"),
        *("lift", "kind", "written", "exact name", "successor", "superseded"),
    }
    assert list(wiki.traces()[-1].stages) == ["index", "text", "final"]
