"""The lane IR: scalar operations in SSA form, under structured control flow. It is private.

`program` has the form and its invariants, and `operations` the meaning of each operation.
Its rows draw on `evaluation`, and on `formulas` for `elementary` functions and `undefined` cases.
"""
