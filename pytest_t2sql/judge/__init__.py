"""One item and one answer in, one verdict out."""
