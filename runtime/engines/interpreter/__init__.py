"""Runs the lane IR with NumPy, on a batch of workgroups at once.

A *frame* is a list: the active lanes first, then the registers. A register keeps the smallest shape
that broadcasts to the lanes, and its array is never changed in place.

There are no masks. Where lanes part, each side gets a frame narrowed to its own lanes; where they
meet, their results are joined. So an inactive lane costs nothing and cannot fault or store.
"""
