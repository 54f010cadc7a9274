"""The metrics with which `tools/bench_webpages.py` scores a converted page."""

from bench import webpage_metrics

RECORD = {
    "title": "Pool sizes",
    "html": '<h2>Limits</h2><pre class="language-sh">a<br> b</pre><h2>Related</h2>'
    "<table><tr><td>c<td>d<tr><td>e<td>f</table>"
    '<div class="js-post-body"><p>Why?</p></div><div class="js-post-body"><p>Because.</p></div>',
    "main_text": "Limits\na\n b\nc d\ne f\nWhy?\nBecause.",
}


def test_complete_conversion_matches_every_metric():
    markdown = "## Limits\n\n```sh\na\n b\n```\n\n| c | d |\n|---|---|\n| e | f |\n\nWhy? Because."
    scores = webpage_metrics.score_page(RECORD, markdown, "Pool sizes - Blog")
    assert scores.pop("Words outside the main text") == (0, 1)
    assert set(scores.values()) == {(1, 1)}


def test_flattened_conversion_matches_only_words():
    scores = webpage_metrics.score_page(RECORD, "Limits a b c d e f Why? Menu Login", "Blog")
    assert scores.pop("Words of the main text kept") == (8 / 9, 1)
    assert round(scores.pop("Words outside the main text")[0], 3) == 0.2
    assert set(scores.values()) == {(0, 1)}
