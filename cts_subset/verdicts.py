"""How a case ends early. Returning is a pass, and any other exception is a failure too."""


class Skip(Exception):
    """The driver or the machine lacks something optional. The message names it."""


class Failure(AssertionError):
    """The driver gave a wrong answer, or the case itself is at fault."""
