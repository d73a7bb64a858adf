"""`data-race`, by the Vulkan memory model, in the nouns of the specification's appendix.

An *agent* is an invocation, numbered through its dispatch. *Time* counts the lane-wide calls.

    operations   what each instruction is to the model, and what GLSL450's barriers add
    history      the barriers and atomics of a dispatch, and which write each atomic read
    accesses     who has accessed each location, and when
    barriers     a quick test that barriers order two accesses, for whole arrays of lanes
    paths        the chains of operations that order two accesses, as an automaton
    search       runs that automaton back through the history, only when it is asked
    knowledge    what a search finds: for each agent, the time up to which it is ordered
    order        location order, from those
    locations    the races on one memory
    diagnosis    which link is missing; `advice` says how to write it
    sites        the accesses of a shader, and the cells that a call touches
    dispatch     from calls to findings
    detector     the calls that are inserted into a shader
"""
