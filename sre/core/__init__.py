"""The data types, errors, shared linear algebra and the parallel map."""
