"""Recognizing a question with its answers, an issue or a forum topic, and listing its posts."""

import re
from collections import Counter, defaultdict

from lxml import etree
from lxml.html import HtmlElement

from awiki.sources.webpage import dom

_DISCUSSION_TYPE = re.compile(r"""(?:schema\.org/|"@type" ?: ?")(QAPage|DiscussionForumPosting)""")
_TYPE_XPATH = "//@itemtype | //script[@type='application/ld+json']/text()"
# The marks that forum software puts on the text of a post, by family. A page uses one family.
_BODY_MARKS = {
    "Stack Exchange": ".js-post-body",
    "GitHub": "@markdown-body .js-comment-body",
    "Discourse": ".cooked",
    "XenForo": ".bbWrapper .messageText",
    "Hacker News": ".toptext .commtext",
    "Reddit": "@text-body @comment .usertext-body",
    "Invision": "@commentContent",
    "Khoros": ".lia-message-body-content",
    "phpBB": "phpbb-content",
    "schema.org": "schema-text",
    "other forums": ".post-text .postcontent .post_body .Post-body .post-message .userContent",
    "issue trackers": ".comment-body .comment-text .note-text",
}
_FAMILY_BY_MARK = {mark: family for family, marks in _BODY_MARKS.items() for mark in marks.split()}
# Articles use these marks too, for their readers' comments.
_AMBIGUOUS_FAMILIES = ("schema.org", "other forums", "issue trackers", "Discourse")
_ACCEPTED_MARK = re.compile(r"(?i)accepted-?(?:answer|solution)|best-?answer|(?:is-|--)solution")
_ACCEPTED_LABELS = {"marked as answer", "accepted answer", "accepted solution", "best answer"}
_AUTHOR_MARK = re.compile(r"(?i)(?:author|user-?name(?:-coloured)?|hnuser|avatar-link)(?!\S)")
_MAX_LEAD_CHARS = 400
_MIN_LEAD_PARAGRAPH_CHARS = 80
_MAX_AUTHOR_CHARS = 40


def find_discussion_type(tree: HtmlElement) -> str:
    """Return the schema.org type `QAPage` or `DiscussionForumPosting` of `tree`, or ""."""
    match = _DISCUSSION_TYPE.search(" ".join(tree.xpath(_TYPE_XPATH)))
    return match[1] if match else ""


def extract_thread(tree: HtmlElement, discussion_type: str) -> HtmlElement | None:
    """Move the posts of `tree` to a new element, each under a heading. None if it is no thread."""
    family, bodies = _find_bodies(tree, is_declared_thread=bool(discussion_type))
    if not bodies:
        return None
    lead, lead_size = _find_lead(tree, bodies[0])
    if family in _AMBIGUOUS_FAMILIES and lead_size > _MAX_LEAD_CHARS:
        return None
    body_counts = Counter(ancestor for body in bodies for ancestor in body.iterancestors())
    is_question = family == "Stack Exchange" or discussion_type == "QAPage"
    labels = []
    for index, body in enumerate(bodies):
        # The wrappers of a post are the ancestors that contain no other post.
        wrappers = [body, *(node for node in body.iterancestors() if body_counts[node] == 1)]
        kind = ("Answer" if index else "Question") if is_question else "Reply" if index else "Post"
        labels.append(_format_label(kind, wrappers))
    thread = tree.makeelement("div")
    for element in lead if family != "Stack Exchange" else ():
        element.tail = None
        thread.append(element)
    for label, body in zip(labels, bodies, strict=True):
        for heading in list(body.iter(*dom.HEADING_TAGS)):
            heading.tag = f"h{min(int(str(heading.tag)[1]) + 2, 6)}"
        etree.SubElement(thread, "h2").text = label
        body.tail = None
        thread.append(body)
    return thread


def _find_bodies(tree: HtmlElement, *, is_declared_thread: bool) -> tuple[str, list[HtmlElement]]:
    """Return the first family of `_BODY_MARKS` that `tree` uses, and the text of each post."""
    bodies_by_family = defaultdict(list)
    for element in tree.iter("div", "td", "section", "article", "blockquote", "span", "pre"):
        marks = [f".{name}" for name in dom.get_classes(element)]
        marks += (f"@{element.get(name)}" for name in ("data-testid", "data-role", "slot"))
        if is_declared_thread and element.get("itemprop") in ("text", "articleBody"):
            marks.append("schema-text")
        if ".content" in marks and element.xpath(
            "ancestor::div[position() < 3][@class='postbody']"
        ):
            marks.append("phpbb-content")
        for mark in _FAMILY_BY_MARK.keys() & marks:
            bodies_by_family[_FAMILY_BY_MARK[mark]].append(element)
    for family in _BODY_MARKS:
        bodies = dom.select_outermost(bodies_by_family[family])
        allows_one_post = family == "Stack Exchange" or (
            is_declared_thread and family not in ("other forums", "issue trackers")
        )
        if len(bodies) > 1 or (bodies and allows_one_post):
            return family, bodies
    return "", []


def _find_lead(tree: HtmlElement, first_body: HtmlElement) -> tuple[list[HtmlElement], int]:
    """Return the paragraphs and code between the title and `first_body`, and that text's size."""
    lead: list[HtmlElement] = []
    size, has_title = 0, False
    for element in tree.iter():
        if element is first_body:
            break
        if element.tag == "main" or (element.tag == "h1" and not has_title):
            lead, size, has_title = [], 0, element.tag == "h1"
        size += dom.count_characters(element.tail)
        size += 0 if element.tag == "a" else dom.count_characters(element.text)
        if element.tag == "pre" or (
            element.tag == "p" and len(dom.get_text(element)) >= _MIN_LEAD_PARAGRAPH_CHARS
        ):
            lead.append(element)
    wrappers = set(first_body.iterancestors())
    return dom.select_outermost(element for element in lead if element not in wrappers), size


def _format_label(kind: str, wrappers: list[HtmlElement]) -> str:
    """Return a heading such as `Accepted answer by NAME (2024-05-03, score 7)`.

    `wrappers` are the post's text element and its ancestors, up to the whole post.
    """
    body, post = wrappers[0], wrappers[-1]
    comments = post.xpath(".//li[@itemprop='comment' or contains(@class, 'comment')]")
    excluded = {
        node
        for element in (body, *(comment for comment in comments if comment not in wrappers))
        for node in element.iter()
    }
    metadata = [element for element in post.iter() if element not in excluded]
    marks = " ".join(f"{node.get('class')} {node.get('itemprop')}" for node in wrappers)
    has_label = any((node.text or "").strip().lower() in _ACCEPTED_LABELS for node in metadata)
    if kind in ("Answer", "Reply") and (has_label or _ACCEPTED_MARK.search(marks)):
        kind = "Accepted answer"
    dates = (re.match(r"\d{4}-\d\d-\d\d", node.get("datetime", "")) for node in metadata)
    details = [match[0] for match in dates if match][:1]
    scores = [dom.get_text(node) for node in metadata if node.get("itemprop") == "upvoteCount"]
    details += [f"score {score}" for score in scores[:1] if score]
    author = _find_author(metadata)
    return (
        kind + (f" by {author}" if author else "") + (f" ({', '.join(details)})" if details else "")
    )


def _find_author(metadata: list[HtmlElement]) -> str:
    declared = [element for element in metadata if element.get("itemprop") == "author"]
    candidates = [next(element.iter("a"), element) for element in declared] + [
        element
        for element in metadata
        if element.tag in ("a", "span", "strong", "b")
        and _AUTHOR_MARK.search(f"{element.get('class')} {element.get('data-testid')}")
    ]
    names = map(dom.get_text, candidates)
    return next((name for name in names if 0 < len(name) <= _MAX_AUTHOR_CHARS), "")
