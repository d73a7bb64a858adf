"""Scenes of `barrier-divergence`."""

from tests.vkscope.tools.check.mistakes.writing import DIVERGENCE, shader

barrier_in_an_uneven_loop = shader(
    DIVERGENCE,
    "only 32 of",
    "for (uint n = 0; n <= (BUG ? LID : GROUP) % 2; n++) barrier(); // <- here",
)
barriers_on_both_sides_are_only_that = shader(
    DIVERGENCE,
    "only 32 of",
    """if ((BUG ? LID : GROUP) % 2 == 0) { tile[LID] = 1; barrier(); data[ME] = tile[LID ^ 1] + 1; }
    else { tile[LID] = 2; barrier(); data[ME] = tile[LID ^ 1] + 1; }""",
    top="shared uint tile[64];",
)
