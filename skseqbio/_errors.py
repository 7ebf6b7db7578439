"""The errors and warnings about files and samples."""

from pathlib import Path


class UnreadableFileError(ValueError):
    """A file is damaged, too large, or does not hold what it should."""

    def __init__(self, file: Path, reason: str) -> None:
        super().__init__(file, reason)
        self.file = file
        self.reason = reason.rstrip(".")

    def __str__(self) -> str:
        return f"Cannot read {self.file}: {self.reason}."


class LayoutError(ValueError):
    """The subfolders of a data set's folder do not seem to be people."""


class NoWalkerError(ValueError):
    """A video shows nobody walking."""

    def __init__(self, file: Path, reason: str) -> None:
        super().__init__(f"Found nobody walking in {file}: {reason}.")
        self.file, self.reason = file, reason

    def __reduce__(self) -> tuple[type, tuple[Path, str]]:
        return type(self), (self.file, self.reason)


class SkippedDataWarning(UserWarning):
    """Something was left out. A loader's result lists what, and why, as ``skipped``."""

    def __init__(self, message: str, reasons: dict[int, str] | None = None) -> None:
        super().__init__(message)
        self.reasons = reasons or {}  #: The reason for each index into ``X``, if there is an ``X``.


class SamplingRateWarning(UserWarning):
    """Recordings were resampled, or their sampling rate is in doubt."""


class OutOfRangeWarning(UserWarning):
    """A probe lies mostly outside the range of the training samples, as after a change of units."""
