"""Every failure of the library: one sentence for people, and its facts for programs."""


class Error(Exception):
    """The base of all the others. A fact that is not known is None."""

    #: Why it cannot be read or written, such as "missing", "truncated", "checksum", "denied" or "no-space".
    cause: str | None = None
    file: str | None = None
    leaf: str | None = None
    #: Keywords that would each mend it, with what to pass, or None where the caller must choose.
    remedies: tuple[tuple[str, str | bool | None], ...] = ()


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
