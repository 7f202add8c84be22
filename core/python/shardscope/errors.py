"""Every failure of the library, with the sentence that the command line would print."""


class Error(Exception):
    """The base of all the others."""


class UsageError(Error, ValueError):
    """The request makes no sense: a bad pattern, mesh, tree or destination."""


class NotFoundError(Error, KeyError):
    """A file or a leaf does not exist."""

    def __str__(self) -> str:
        return Exception.__str__(self)


class CorruptError(Error):
    """Stored bytes are truncated, inconsistent or fail their checksum."""


class UnsupportedError(Error):
    """Valid input that uses a feature that the library lacks, or passes a stated limit."""


class PlaceholderError(Error):
    """The data of a Placeholder was asked for."""


class ConflictError(Error):
    """What is saved does not fit what is wanted."""


class StorageError(Error, OSError):
    """The system refused a read or a write, or another process has died."""


class CancelledError(Error):
    """Another process of the same job was interrupted."""
