"""Determinants and linear systems, through the LU factors that autograd keeps of them."""

from typing import Any

import jax.numpy as jnp
import torch
from jax.scipy import linalg

from systola._torch import internals

aten = torch.ops.aten


def _is_transposed(a: Any) -> bool:
    """PyTorch factors whichever of a matrix and its transpose is column-major."""
    return bool(a.is_contiguous() and not a.is_complex())


def _factors(a: Any) -> Any:
    return torch.linalg.lu_factor_ex(a.mT if _is_transposed(a) else a)


def _signed_diagonal(a: Any) -> tuple[Any, Any, Any]:
    lu, pivots, _ = _factors(a)
    diagonal, stays = lu.diagonal(0, -2, -1), pivots == torch.arange(a.shape[-1]) + 1
    return torch.where(stays, diagonal, -diagonal), lu, pivots


def _determinant(a: Any) -> Any:
    diagonal, *factors = _signed_diagonal(a)
    return diagonal.prod(-1), *factors


def _log_determinant(a: Any) -> Any:
    diagonal, *factors = _signed_diagonal(a)
    return diagonal.sgn().prod(-1), diagonal.abs().log().sum(-1), *factors


def _solve(a: Any, b: Any, left: bool = True, check_errors: bool = False) -> Any:
    lu, pivots, status = _factors(a)
    is_vector = b.ndim == 1 or b.shape == a.shape[:-1]
    columns = b[..., None] if is_vector else b
    x = torch.linalg.lu_solve(lu, pivots, columns, left=left, adjoint=_is_transposed(a))
    return x[..., 0] if is_vector else x, lu, pivots, status


def _lu_solve(
    result: Any, lu: Any, pivots: Any, b: Any, left: bool = True, adjoint: bool = False
) -> Any:
    def solve(lu: Any, pivots: Any, b: Any) -> Any:
        return linalg.lu_solve((lu, pivots - 1), b, trans=0 if left != adjoint else 2)

    solve_each = jnp.vectorize(solve, signature="(n,n),(n),(n,k)->(n,k)")
    return solve_each(lu, pivots, b) if left else solve_each(lu, pivots, b.mT.conj()).mT.conj()


DECOMPOSITIONS: internals.Table = {
    aten._linalg_det.default: _determinant,
    aten._linalg_slogdet.default: _log_determinant,
    aten._linalg_solve_ex.default: _solve,
}
LOWERINGS: internals.Table = {aten.linalg_lu_solve: _lu_solve}
