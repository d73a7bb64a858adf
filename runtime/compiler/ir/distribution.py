"""Which lane of a subgroup holds which element of a cooperative matrix.

A matrix is taken as *lines*: the columns of a right-hand factor, and the rows of any other. Lines
are cut into equal *runs*, which are dealt to the lanes: the first run of every line, then the
second of every line, and so on. Neighbouring lanes then hold neighbouring lines, so that one of
their scalars is a vector across the lines, which is what a product needs.
"""

from vkscope.runtime.base.frozen import frozen


@frozen
class Distribution:
    """All three are powers of two, and there are no fewer elements than lanes."""

    lines: int
    line_length: int
    lanes: int

    @property
    def share(self) -> int:
        """How many elements a lane holds."""
        return self.lines * self.line_length // self.lanes

    @property
    def run_length(self) -> int:
        return min(self.share, self.line_length)

    def element(self, lane: int, component: int) -> tuple[int, int]:
        """Its line, and its position there. A lane's and a component's parts of each add up."""
        turn, within = divmod(component, self.run_length)
        run, line = divmod(turn * self.lanes + lane, self.lines)
        return line, run * self.run_length + within

    def holder(self, line: int, position: int) -> tuple[int, int]:
        """The inverse of `element`."""
        run, within = divmod(position, self.run_length)
        turn, lane = divmod(run * self.lines + line, self.lanes)
        return lane, turn * self.run_length + within


@frozen
class Product:
    """Of MATRIX_MULTIPLY_ADD. The operands are a lane's shares of A, of B and of C.

    Floats are single: to an element of C each product is added in turn, and each step is rounded.
    Integers are definedness tags, and a result is the greatest of all that would go into it.
    """

    a: Distribution
    b: Distribution
    c: Distribution
    is_exact: bool  # No product needs rounding, so fusing it with its sum changes nothing.

    @property
    def depth(self) -> int:
        return self.a.line_length
