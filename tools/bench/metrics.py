"""Retrieval metrics for one ranking with binary relevance. Each ranges from 0 to 1."""

from collections.abc import Set
from math import log2


def compute_hit_at_1(ranking: list[str], relevant: Set[str]) -> float:
    return compute_hit(ranking[:1], relevant)


def compute_hit_at_3(ranking: list[str], relevant: Set[str]) -> float:
    return compute_hit(ranking[:3], relevant)


def compute_hit(ranking: list[str], relevant: Set[str]) -> float:
    """Return 1.0 if `ranking` contains a path in `relevant` at any rank."""
    return float(not relevant.isdisjoint(ranking))


def compute_abstention(ranking: list[str], relevant: Set[str]) -> float:
    """Return 1.0 if `ranking` is empty, which is the correct result for an unrelated prompt."""
    return float(not ranking)


def compute_recall_at_5(ranking: list[str], relevant: Set[str]) -> float:
    return len(relevant & set(ranking[:5])) / len(relevant)


def compute_ndcg_at_10(ranking: list[str], relevant: Set[str]) -> float:
    discounts = [1 / log2(rank + 2) for rank in range(10)]
    dcg = sum(discounts[ranking.index(path)] for path in relevant & set(ranking[:10]))
    return dcg / sum(discounts[: len(relevant)])
