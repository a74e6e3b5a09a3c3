"""A support vector machine with the squared hinge loss, solved in its dual by active sets."""

import cv2
import numpy as np

from edge_tracker.aog.features import Floats
from edge_tracker.aog.graph import Flags

_MOST_ROUNDS = 8


def fit_svm(kernel: Floats, is_positive: Flags, cost: float) -> Floats:
    """Each example's coefficient, signed by its class, so that scores are `kernel @ result`."""
    labels = np.where(is_positive, 1.0, -1.0)
    ridged = kernel + np.eye(len(kernel)) / (2 * cost)
    is_support = np.ones(len(kernel), bool)
    for _ in range(_MOST_ROUNDS):
        coefficients = np.zeros(len(kernel))
        _, solution = cv2.solve(
            ridged[is_support][:, is_support], labels[is_support, None], flags=cv2.DECOMP_CHOLESKY
        )
        coefficients[is_support] = solution[:, 0]
        is_inside = labels * (kernel @ coefficients) < 1
        if (is_inside == is_support).all():
            break
        is_support = is_inside
    return coefficients.astype(np.float32)
