"""The warnings and errors that are lupi's own."""


class HiddenInformationWarning(UserWarning):
    """The hidden information is absent, or cannot do for this fit what was asked of it."""


class TooLargeError(MemoryError, ValueError):
    """A fit was refused before it began, because it would not fit in memory."""
