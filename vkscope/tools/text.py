"""Names and source are the application's, so they must steer neither a terminal nor a page."""


def escaped(text: str, tab_size: int = 1) -> str:
    return "".join(x if x.isprintable() else ascii(x)[1:-1] for x in text.expandtabs(tab_size))
