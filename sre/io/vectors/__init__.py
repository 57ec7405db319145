"""Files of vectors, whole or a block at a time.

An npz holds the labels, quality measures and fingerprint too. An ark, csv or npy has them in a JSON
file beside it, such as `NAME.ark.json`.
"""

from sre.io.vectors.reading import HEAD_BYTES, holds_vectors, read_vector_blocks, read_vectors
from sre.io.vectors.writing import check_vector_path, vector_writer, write_vectors

__all__ = [
    "HEAD_BYTES",
    "check_vector_path",
    "holds_vectors",
    "read_vector_blocks",
    "read_vectors",
    "vector_writer",
    "write_vectors",
]
