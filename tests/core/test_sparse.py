import numpy as np
import pytest

from sre.core.sparse import STRIP, empty_table, set_row, sparse_product


@pytest.mark.parametrize("density", [0, 0.3, 1])
@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 96, 64), (50, 300, 200)])
def test_the_sparse_product_equals_the_dense_one(shape, density):
    rows, inner, columns = shape
    rng = np.random.default_rng(0)
    sparse = rng.normal(size=(rows, inner)) * (rng.random((rows, inner)) < density)
    table = empty_table(inner, columns)
    dense = rng.standard_normal((inner, len(table) * STRIP), np.float32)
    for row, values in enumerate(dense):
        set_row(values, table, row)
    sparse_product(sparse, table, out := np.full((rows, dense.shape[1]), np.nan, np.float32))
    np.testing.assert_allclose(out, sparse @ dense, atol=1e-4)
