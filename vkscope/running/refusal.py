"""How a command declines to go on."""


class RefusalError(Exception):
    """Ends the command with one line in the driver's voice."""

    def __init__(self, message: str, status: int = 2) -> None:
        super().__init__(message)
        self.status = status
