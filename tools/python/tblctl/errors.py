"""One exception for each exit code of the command."""


class Error(Exception):
    exit_code: int


class CheckFailed(Error):
    """The check ran and failed: unbalanced, or damaged. `result` has what it found."""

    exit_code = 1

    def __init__(self, message: str, result: object = None) -> None:
        super().__init__(message)
        self.result = result


class UsageError(Error):
    """A wrong option or expression."""

    exit_code = 2


class DataError(Error):
    """The rows were refused. Nothing was committed."""

    exit_code = 3


class ConflictError(Error):
    """Other writers kept winning. Nothing was committed."""

    exit_code = 4


class TableError(Error):
    """The table or source is missing, damaged, unsupported or out of reach."""

    exit_code = 5


class CommitUnknownError(Error):
    """The commit may have landed. The message says how to find out."""

    exit_code = 6


class TblWarning(UserWarning):
    """What the command would print as a warning."""


def error_for(exit_code: int, message: str) -> Error:
    kinds = {kind.exit_code: kind for kind in Error.__subclasses__()}
    return kinds.get(exit_code, TableError)(message)
