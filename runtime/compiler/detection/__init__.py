"""Passes that make a program look for its own faults. Both engines run what they give.

They add arithmetic, accesses to *planes* of shadow memory, records (REPORT) and tallies. Nothing
here words a finding or knows of a dispatch: `observation.detection` binds the planes and reads the
records.

    plan                  what is asked, and what the instrumented program needs and can report
    writer, accesses      how the passes write IR, and an access as they see it
    uniformity, ordering  what can be known of barriers beforehand
    values, divergence    undefined results and their uses in control flow; divergent barriers
    pointers, variation   misaligned addresses, and descriptors that differ within a subgroup
    parting               the constructs that only some invocations are in
    folding, idioms       undefined results of constants; arithmetic that only carries a value
    outputs               undefined values that leave a vertex or a fragment shader
    not_finite            where NaNs and infinities come from
    cooperation           the uniformity and alignment that cooperative matrices need
    memory                every access: `bounds`, `contents`, `marks` and `races`
    tiles                 the stray loads that are faults only if their values matter
    notes, passes         what lowering leaves for them, and their order
"""
