"""Maximum-likelihood fits of the ranking's softmax model and of the gate's logistic model."""

from typing import Any

import numpy as np

type Array = np.ndarray[Any, Any]

_ITERATIONS = 12
_RANKING_PENALTY = 1e-3
_GATE_PENALTY = 0.3
_DAMPING = 0.8


def compute_softmax(scores: Array, is_present: Array) -> Array:
    """Return the softmax of each row of `scores`, over the columns where `is_present`."""
    masked = np.where(is_present, scores, -1e9)
    exponentials = np.exp(masked - masked.max(1, keepdims=True))
    return np.asarray(exponentials / exponentials.sum(1, keepdims=True))


def fit_signal_weights(signals: Array, is_present: Array, targets: Array, weights: Array) -> Array:
    """Return the non-negative signal weights under which `targets` are most likely.

    `signals` has the axes query, candidate and signal. Each row of `targets` is a distribution over
    the candidates, and `weights` has one value for each query.
    """
    is_active = np.ones(signals.shape[-1], bool)
    while True:
        values = signals[..., is_active]
        solution = np.zeros(values.shape[-1])
        for _ in range(_ITERATIONS):
            probabilities = compute_softmax(values @ solution, is_present)
            means = np.einsum("qc,qcs->qs", probabilities, values)
            gradient = weights @ (means - np.einsum("qc,qcs->qs", targets, values))
            deviations = (values - means[:, None]) * np.sqrt(probabilities * weights[:, None])[
                ..., None
            ]
            rows = deviations.reshape(-1, len(solution))
            hessian = rows.T @ rows + _RANKING_PENALTY * np.eye(len(solution))
            solution -= _DAMPING * np.linalg.solve(hessian, gradient + _RANKING_PENALTY * solution)
        if solution.min() >= 0:
            result = np.zeros(len(is_active))
            result[is_active] = solution
            return result
        is_active[np.flatnonzero(is_active)[solution.argmin()]] = False


def fit_logistic_weights(features: Array, labels: Array, weights: Array) -> Array:
    """Return the weights of a ridge logistic regression of `labels` on the rows of `features`."""
    penalty = np.diag(_GATE_PENALTY * features.var(0) + 1e-6)
    solution = np.zeros(features.shape[1])
    for _ in range(_ITERATIONS):
        probabilities = 1 / (1 + np.exp(-features @ solution))
        hessian = (
            features.T * (weights * probabilities * (1 - probabilities))
        ) @ features + penalty
        gradient = features.T @ (weights * (probabilities - labels)) + penalty @ solution
        solution -= _DAMPING * np.linalg.solve(hessian, gradient)
    return solution
