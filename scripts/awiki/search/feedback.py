"""The property `not_helpful`, with which a user says that a page is offered too often."""

from awiki.markdown import frontmatter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from awiki.index.catalog import Page

PROPERTY = "not_helpful"
_SCORE_FACTOR = 0.7


def is_not_helpful(page: Page) -> bool:
    return PROPERTY in page.properties and frontmatter.is_true(page.properties[PROPERTY])


def get_score_factor(page: Page) -> float:
    """Return the factor of the score of `page` in every ranking."""
    return _SCORE_FACTOR if is_not_helpful(page) else 1.0
