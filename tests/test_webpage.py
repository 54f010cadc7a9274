"""HTML to Markdown: what is kept, what is removed, and how the result renders."""

import re

import lxml.html
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from awiki.core.errors import FormatError
from awiki.markdown.note import Note
from awiki.sources import charsets, webpage

URL = "https://ledger.example/docs/guide"
PROSE = "<p>" + "The service writes each payment to the journal before it replies. " * 8 + "</p>"
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def convert_page(body, head="<title>Guide</title>", url=URL):
    return webpage.convert_html(f"<html><head>{head}</head><body>{body}</body></html>", url)[0]


def convert_article(content, head=""):
    return convert_page(f"<main><h1>Ledger guide</h1>{PROSE}{content}{PROSE}</main>", head)


def list_code_blocks(markdown):
    tokens = PARSER.parse(markdown)
    return [(token.info, token.content.rstrip("\n")) for token in tokens if token.type == "fence"]


def list_headings(markdown):
    return [heading.text for heading in Note("", markdown).headings]


def test_question_keeps_every_answer_in_order_and_marks_the_accepted_one():
    def format_post(classes, text, author):
        return (
            f'<div class="{classes}"><div itemprop="upvoteCount">7</div>'
            f'<div class="js-post-body">{text}</div><time datetime="2024-05-03 10:00Z"></time>'
            f'<div itemprop="author"><a href="/u">{author}</a> 23k</div>'
            '<a href="/s">Share</a></div>'
        )

    markdown = convert_page(
        "<h1>Why twice?</h1>"
        + format_post("question", "<p>It repeats.</p>", "asker")
        + format_post("answer", f"<h1>Background</h1>{PROSE}", "first")
        + format_post("answer accepted-answer", "<pre>pay(key)</pre>", "second")
    )
    assert list_headings(markdown) == [
        "Why twice?",
        "Question by asker (2024-05-03, score 7)",
        "Answer by first (2024-05-03, score 7)",
        "Background",
        "Accepted answer by second (2024-05-03, score 7)",
    ]
    assert markdown.endswith("```\npay(key)\n```\n") and "Share" not in markdown


@pytest.mark.parametrize(
    "template",
    [
        '<div><a class="author">NAME</a><div data-testid="markdown-body">TEXT</div></div>',
        '<div><a class="username">NAME</a><div class="postbody"><div class="content">TEXT</div>'
        "</div></div>",
        '<article><a class="username">NAME</a><div class="bbWrapper">TEXT</div></article>',
        '<div itemtype="http://schema.org/DiscussionForumPosting"><b itemprop="author">NAME</b>'
        '<div itemprop="text">TEXT</div></div>',
        '<div class="entry"><b>NAME</b><div>TEXT</div></div>',
        "<article><b>NAME</b>TEXT</article>",
    ],
)
@pytest.mark.parametrize("wrapper", ["main", "div"])
def test_forum_keeps_short_posts_around_a_long_one(template, wrapper):
    texts = ["<p>FIRST post</p>", PROSE * 4, "<p>LAST post</p>"]
    posts = (template.replace("NAME", f"user{i}").replace("TEXT", t) for i, t in enumerate(texts))
    markdown = convert_page(f"<{wrapper}><h1>Topic</h1>{''.join(posts)}</{wrapper}>")
    assert re.findall(r"user\d|FIRST|LAST", markdown) == [
        "user0",
        "FIRST",
        "user1",
        "user2",
        "LAST",
    ]


def test_article_with_comments_is_no_thread_and_reports_their_code():
    comments = '<div class="comment-body">Nice.</div><div class="comment-body"><pre>x</pre></div>'
    html = f'<article><h1>Pools</h1>{PROSE * 2}</article><div class="comments">{comments}</div>'
    markdown, warnings = webpage.convert_html(html, URL)
    assert "journal" in markdown and "Nice" not in markdown
    assert len(warnings) == 1 and "left out 1 of the page's 1 code blocks" in warnings[0]


@pytest.mark.parametrize("wrapper", ["main", "div"])
@pytest.mark.parametrize("name", ["cookies", "comments", "related-objects", "sidebar", "footer"])
def test_section_is_kept_whatever_its_id(name, wrapper):
    section = f'<section id="{name}"><h2>Section</h2><p>KEPT</p></section>'
    assert "## Section\n\nKEPT" in convert_page(f"<{wrapper}>{PROSE * 2}{section}</{wrapper}>")


@pytest.mark.parametrize(
    "content",
    [
        "<figure><pre>code</pre><figcaption>KEPT</figcaption></figure>",
        '<section role="tabpanel" hidden aria-hidden="true">KEPT</section>',
        '<div class="tab-pane" style="display:none">KEPT</div>',
        '<button aria-controls="a">More</button><div id="a" hidden>KEPT</div>',
        "<details><summary>More</summary>KEPT</details>",
        '<div hidden="until-found">KEPT</div>',
        '<div class="hidden md:block">KEPT</div>',
        '<div style="font-size:0"><span style="font-size:14px">KEPT</span></div>',
        "<style>.a{display:none}@media (min-width:9em){.a{display:block}}</style><p class=a>KEPT",
        "<style>@media print{.a{display:none}}.b .a{display:none}</style><p class=a>KEPT</p>",
        '<aside class="note">KEPT</aside>',
        '<div class="table_root__adKqa">KEPT</div>',
        f'<div class="menu-reference">{PROSE}KEPT</div>',
    ],
)
def test_content_that_a_reader_can_see_is_kept(content):
    assert "KEPT" in convert_article(content)


@pytest.mark.parametrize(
    "content",
    [
        "<!-- SECRET -->",
        "<p hidden>SECRET</p>",
        "<template><p>SECRET</p></template>",
        "<noscript>SECRET</noscript>",
        "<dialog>SECRET</dialog>",
        '<span class="sr-only">SECRET</span>',
        "<pre>ls<span hidden>; SECRET</span></pre>",
        '<div role="tabpanel" hidden><p style="font-size:0">SECRET</p></div>',
        "<details><p hidden>SECRET</p></details>",
        "<style>body p.a, #b {display: none}</style><p class=a>SECRET</p><p id=b>SECRET</p>",
        "<p>" + "".join(chr(0xE0000 + ord(letter)) for letter in "SECRET") + "&#xE0041;</p>",
        '<img src="a.png" alt="a&#xE0041;">',
        *(
            f'<div style="{style}">SECRET <b>SECRET</b> SECRET</div>'
            for style in (
                *("DISPLAY : none !important", "display:/**/none", "visibility:hidden"),
                *("opacity:0", "font-size:0px", "font-size:1px", "font:0/0 a", "color:transparent"),
                *("height:0;overflow:hidden", "width:0;height:0", "position:absolute;left:-9999px"),
                *("clip:rect(0,0,0,0)", "transform:scale(0)", "color:#fff;background:white"),
            )
        ),
    ],
)
def test_text_that_a_reader_cannot_see_is_removed(content):
    for markdown in (convert_article(content), webpage.convert_document(PROSE + content)):
        assert "SECRET" not in markdown and markdown.isascii() and "journal" in markdown


def test_boilerplate_is_removed():
    markdown = convert_page(
        '<header><a href="/">NOISE</a></header><nav>NOISE</nav><div class="sideBar">'
        f'<div class="sidebar">NOISE</div></div><main><div><a href="/up">NOISE</a></div><h1>Pools'
        f'<a href="#pools">¶</a></h1>{PROSE}<button>NOISE</button><div class="share">NOISE</div>'
        "</main><footer>NOISE</footer>"
    )
    assert "NOISE" not in markdown and markdown.startswith("# Pools\n\nThe service")


def test_page_without_landmarks_loses_its_unmarked_link_column():
    links = "".join(f'<li><a href="/{index}">NOISE {index}</a></li>' for index in range(9))
    markdown = convert_page(f"<div>{PROSE * 3}<pre>code</pre></div><div><ul>{links}</ul></div>")
    assert "NOISE" not in markdown and list_code_blocks(markdown) == [("", "code")]


def test_tab_labels_precede_their_panels():
    markdown = convert_article(
        '<div><ul role="tablist"><li role="tab">Linux</li><li role="tab">macOS</li></ul>'
        '<div role="tabpanel">apt</div><div role="tabpanel" hidden>brew</div></div>'
    )
    assert "\n\n**Linux**\n\napt\n\n**macOS**\n\nbrew\n\n" in markdown


@pytest.mark.parametrize(
    "html",
    [
        '<pre><code class="language-python">if a:\n    b()\n</code></pre>',
        '<pre data-language="python">if a:<br>&nbsp;&nbsp;&nbsp;&nbsp;b()</pre>',
        '<div class="highlight-python"><div><pre><span class="linenos">1</span>if a:\n'
        '<span class="linenos">2</span>    b()</pre></div></div>',
        '<table><tr><td><pre>1\n2</pre></td><td><pre class="brush: python">if a:\n    b()</pre>',
        '<table class="highlight" data-lang="python"><tr><td class="blob-num"></td><td>if a:</td>'
        '</tr><tr><td class="blob-num"></td><td>    b()</td></tr></table>',
        '<pre><div class="language-id">python</div><code><div>if a:</div><div>    b()</div></code>'
        "<button>Copy</button></pre>",
        '<pre lang="python"><span class="line">if a:</span><span class="line">    b()</span></pre>',
        '<pre lang="python"><div><span>1</span><div>if a:</div></div>'
        "<div><span>2</span><div>    b()</div></div></pre>",
        '<pre><div>Python</div><div class="cm-content">if a:<br>    b()</div></pre>',
        '<div><code class="language-python">if a:\n    b()</code></div>',
        '<ol><li>Step<blockquote><pre lang="python">if a:\n    b()</pre></blockquote></li></ol>',
        '<table><tr><th>A<th>B<tr><td>a<td><pre lang="python">if a:\n    b()</pre></table>',
    ],
)
def test_code_keeps_its_lines_and_language(html):
    assert list_code_blocks(convert_article(html)) == [("python", "if a:\n    b()")]


@pytest.mark.parametrize("code", ["1\n2\n3", "```\ninner\n```", "a\n\n\n\tb"])
def test_code_that_resembles_markup_is_exact(code):
    assert list_code_blocks(convert_article(f"<pre>{code}</pre>")) == [("", code)]


def test_long_inline_code_keeps_its_lines():
    log = "\n".join(f"step {number}" for number in range(5))
    assert list_code_blocks(convert_article(f"<p>Log: <code>{log}</code></p>")) == [("", log)]


def test_code_is_not_labelled_for_execution_by_obsidian():
    markdown = convert_article('<pre class="language-dataviewjs">run()</pre>')
    assert list_code_blocks(markdown) == [("text", "run()")]


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<code><b>a</b> *\nb</code>", "`a * b`"),
        ("$5, 1%<b></b>%, ==a==, #tag, max_size", r"\$5, 1\%\%, \=\=a\=\=, \#tag, max_size"),
        ('Look!<a href="/a (1)">a</a>', r"Look\![a](https://ledger.example/a%20%281%29)"),
        ('<a href="javascript:run()">a</a>', "a"),
        ('<img src="a.png" alt="A [b]">', r"[Image: A \[b\]](https://ledger.example/docs/a.png)"),
        ('<img src="data:image/png;base64,AA" alt="Flow">', "Image: Flow"),
        ('<ol start="3"><li>a<ul><li>b</ul><li>c</ol>', "3. a\n   - b\n4. c"),
        ('<math alttext="x^2"><mi>x</mi></math>', "$x^2$"),
        (
            "<table><tr><td>a<td><code>b|c</code><tr><td>d<td>e<br>f</table>",
            "|  |  |\n| --- | --- |\n| a | `b\\|c` |\n| d | e<br>f |",
        ),
        (
            "<table><tr><th>a<th>b<tr><td rowspan=2>c<td>d<tr><td>e</table>",
            "| a | b |\n| --- | --- |\n| c | d |\n|  | e |",
        ),
    ],
)
def test_markup_is_rendered(html, expected):
    assert webpage.convert_document(html, URL) == expected + "\n"


TEXTS = st.sampled_from([*"a *_`[]!#$%=|\\~^+:-\n", "[[x]]", "```", "&lt;b&gt;", "&amp;lt;", "1. "])
TAGS = st.sampled_from(
    ["p", "div", "b", "i", "s", "code", "pre", "a", "ul", "li", "table", "tr", "td", "h2", "span"]
)
FRAGMENTS = st.recursive(
    TEXTS,
    lambda children: st.builds(
        lambda tag, parts: f'<{tag} href="/a">{"".join(parts)}</{tag}>',
        TAGS,
        st.lists(children, max_size=4),
    ),
)


@settings(max_examples=200, derandomize=True, deadline=None)
@example("<b><i>a</i>*<i>*</i></b>")
@example("<i><b>a</b>b<b>c</b></i>")
@given(st.lists(FRAGMENTS, max_size=4).map("".join))
def test_text_stays_text(fragment):
    # A link whose whole text is `#` is a permalink, which is removed.
    html = f"<div>{fragment.replace('#', '#t')}</div>"
    markdown = webpage.convert_document(html, URL)
    actual, expected = (
        "".join(lxml.html.document_fromstring(f"<p>.</p>{source}").text_content().split())
        for source in (PARSER.render(markdown), html)
    )
    note = Note("", f"\n{markdown}")
    assert actual == expected
    assert not note.tags and not any(link.is_embed or link.style == "wiki" for link in note.links)


@pytest.mark.parametrize(
    ("title", "headings", "expected"),
    [
        (
            "Replay it - Handbook",
            '<h1><a href="/">Handbook</a></h1><h1>Replay it</h1>',
            "Replay it",
        ),
        (
            "Why a log | Ops",
            "<header><h1>Notes by Ops</h1></header><h2>Why a log</h2>",
            "Why a log",
        ),
        ("Child process | Node docs", "<h1>Node docs</h1><h2>Child process</h2>", "Child process"),
        ("Handbook | Replay it", "<main><h1>Replay it</h1></main>", "Replay it"),
        ("Introduction | Ledger", "<h1>Introduction</h1>", "Introduction - Ledger"),
        ("Replay it", "<h2>Steps</h2>", "Replay it"),
    ],
)
def test_title_names_the_page(title, headings, expected):
    assert convert_page(headings + PROSE, f"<title>{title}</title>").startswith(f"# {expected}\n")


@pytest.mark.parametrize(
    ("head", "url", "expected"),
    [
        (f'<link rel="canonical" href="{URL}">', "file:///a.html", "ledger.example/docs/b"),
        (f'<meta property="og:url" content="{URL}">', "file:///a.html", "ledger.example/docs/b"),
        (f'<link rel="canonical" href="{URL}">', "https://copy.example/a", "copy.example/b"),
        ('<base href="/v2/">', URL, "ledger.example/v2/b"),
    ],
)
def test_links_resolve_against_the_original_address(head, url, expected):
    assert f"(https://{expected})" in convert_page('<p>See <a href="b">it</a>.</p>', head, url)


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("gb2312", "gbk", "朱镕基"),
        ("x-gbk", "gbk", "喆"),
        ("ks_c_5601-1987", "cp949", "똠"),
        ("Shift_JIS", "cp932", "①"),
        ("iso-8859-9", "cp1254", "“ğ”"),
    ],
)
def test_charset_label_is_read_as_browsers_read_it(label, codec, text):
    data = f'<!-- <meta charset="koi8-r"> --><meta charset="{label}">{text}'.encode(codec)
    assert text in data.decode(charsets.find_declared_encoding(data, "", is_html=True))


@pytest.mark.parametrize("data", [b"<meta charset=rot13>", b"\xef\xbb\xbf<meta charset=gbk>"])
def test_unknown_or_overridden_charset_is_ignored(data):
    assert charsets.find_declared_encoding(data, "unknown", is_html=True) == ""


def test_unclosed_tags_lose_no_text():
    markdown = convert_page("<font><div>line" * 500 + "<pre>code</pre></body>after")
    assert markdown.count("line") == 500 and "```\ncode\n```\n\nafter" in markdown


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("<noscript>Enable JavaScript.</noscript><div id=app></div>", "needs JavaScript"),
        ("<div>a" * 5000, "could not be parsed"),
    ],
    ids=["empty", "deep"],
)
def test_unreadable_page_is_refused(body, message):
    with pytest.raises(FormatError, match=message):
        convert_page(body)


def test_declared_discussion_keeps_its_comments():
    head = '<script type="application/ld+json">{"@type": "QAPage"}</script>'
    body = f'<main><article>{PROSE * 2}</article><div class="comments"><p>REPLY</p></div></main>'
    assert "REPLY" in convert_page(body, head) and "REPLY" not in convert_page(body)
