"""What a gallery raises beside the built-in errors."""


class GalleryFileError(ValueError):
    """A file is damaged, is not a gallery, or comes from a newer release."""


class GalleryTooSmallError(ValueError):
    """Too few suitable people are known to keep the false accept rate, so there are only ranks."""


class SamePersonWarning(UserWarning):
    """Two names seem to be one person, or a sample seems to be misfiled. See `Gallery.suspects`."""
