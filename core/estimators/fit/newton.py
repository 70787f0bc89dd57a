"""Newton's step for a sum of losses of the residuals."""

import numpy as np

from core.util.arrays import Matrix, Vector


def compute_newton_step(q: Matrix, first_derivatives: Vector, second_derivatives: Vector) -> Vector:
    """Return the Newton step in z, given the loss derivatives at the residuals y − `q` z.

    The columns of `q` are orthogonal, so the system is as well conditioned as the weights allow.
    """
    hessian = np.zeros((q.shape[1], q.shape[1]))
    for start in range(0, len(q), 8_192):
        block = q[start : start + 8_192]
        hessian += (block.T * second_derivatives[start : start + 8_192]) @ block
    return np.asarray(np.linalg.lstsq(hessian, first_derivatives @ q)[0], dtype=float)
