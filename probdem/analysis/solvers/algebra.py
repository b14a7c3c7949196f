"""Weighted linear algebra shared by all stages. W is the diagonal matrix of `weights`."""

import numpy as np
from scipy import linalg, sparse

# A column is collinear if its residual norm is below these shares of its norms before and after
# absorbing the fixed effects. The second is the tolerance of R's lm().
RAW_NORM_TOLERANCE = 1e-9
WITHIN_NORM_TOLERANCE = 1e-7


def build_membership(codes: np.ndarray, rows: np.ndarray, n_rows: int) -> sparse.csr_array:
    """Return the indicator matrix, groups x `n_rows`, with a 1 at each (codes[i], rows[i])."""
    shape = (int(codes.max(initial=-1)) + 1, n_rows)
    # By way of CSC, whose short columns are sorted faster than the groups' long rows.
    return sparse.csc_array((np.ones(len(codes)), (codes, rows)), shape=shape).tocsr()


def weight_membership(membership: sparse.csr_array, weights: np.ndarray) -> sparse.csr_array:
    """Return `membership` (groups x rows) times W."""
    weighted = membership.copy()
    weighted.data *= weights[membership.indices]
    return weighted


def compute_qr_factor(matrix: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return R of the decomposition W^½ X = QR, where X is `matrix` (rows x columns).

    Unlike a Cholesky factor of X'WX, this stays accurate with terms such as year².
    """
    scaled = np.multiply(matrix.T, np.sqrt(weights), order="C").T  # column-major, for LAPACK
    return np.triu(linalg.lapack.dgeqrf(scaled, overwrite_a=True)[0][: matrix.shape[1]])


def orthonormalize_columns(
    matrix: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return B = X R⁻¹ (rows x columns), for which B'WB = I, and R⁻¹ (columns x columns).

    X is `matrix`, which must have full column rank, and R is `compute_qr_factor(X, weights)`.
    """
    if not matrix.shape[1]:
        return matrix, np.empty((0, 0))
    inverse_factor = linalg.lapack.dtrtri(compute_qr_factor(matrix, weights))[0]
    return matrix @ inverse_factor, inverse_factor


def find_independent_columns(
    within: np.ndarray, raw: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return a mask of the columns that are linearly independent of all earlier columns.

    `raw` and `within` (rows x columns) are the columns before and after absorbing the fixed
    effects. The test is Gram-Schmidt on the QR factor of `within`.
    """
    is_independent = np.zeros(within.shape[1], bool)
    if not is_independent.size:
        return is_independent
    qr_factor = compute_qr_factor(within, weights)
    min_norms = RAW_NORM_TOLERANCE * np.sqrt(weights @ raw**2)
    min_norms += WITHIN_NORM_TOLERANCE * np.linalg.norm(qr_factor, axis=0)
    basis = np.empty((len(qr_factor), 0))
    for index, column in enumerate(qr_factor.T):
        for _ in range(2):  # the second pass removes the rounding error of the first
            column = column - basis @ (basis.T @ column)
        if (norm := np.linalg.norm(column)) > min_norms[index]:
            is_independent[index] = True
            basis = np.column_stack([basis, column / norm])
    return is_independent


def build_basis(within: np.ndarray, raw: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return a W-orthonormal basis, rows x rank, of `within`; see `find_independent_columns`."""
    is_independent = find_independent_columns(within, raw, weights)
    return orthonormalize_columns(within[:, is_independent], weights)[0]


def clip_eigenvalues(matrix: np.ndarray) -> np.ndarray:
    """Return V max(Λ, 0) V' for each symmetric matrix VΛV' in `matrix` (... x k x k).

    The result depends on the variables' units, so scale the matrix first.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    scaled = eigenvectors * np.maximum(eigenvalues, 0)[..., None, :]
    clipped = scaled @ np.swapaxes(eigenvectors, -1, -2)
    return np.where((eigenvalues < 0).any(axis=-1)[..., None, None], clipped, matrix)


def compute_matrix_root(matrix: np.ndarray) -> np.ndarray:
    """Return V max(Λ, 0)^½ V' for the symmetric `matrix` VΛV' (k x k)."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    return np.asarray(eigenvectors * np.sqrt(np.maximum(eigenvalues, 0)) @ eigenvectors.T)


def compute_quadratic_forms(combinations: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return c'Mc (... x m) for each row c of `combinations` (m x k), with M ... x k x k."""
    return np.asarray(np.einsum("...ij,ij->...i", combinations @ matrix, combinations))
