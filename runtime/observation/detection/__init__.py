"""Runs the programs of `compiler.detection` for the plugins that have asked.

    binding     what a dispatch reaches, and so which variant of the program it needs
    scratch     memory that is lent to one dispatch after another
    shadows     binds the planes, and reads the footprints from them
    backup      puts memory back
    gathering   merges records in a way that owes nothing to their order
    reading     turns them into faults
    programs    makes each variant
    attempt     one run of a dispatch, and the delivery of its faults
    detectors   what the plugins ask, taken together
    prepared    keeps what follows from a dispatch's descriptors
    detected    chooses the engine and the threads, and runs a dispatch again where it must

A plugin's own code is called only through `detectors`, and so under the plugins' rules.
"""
