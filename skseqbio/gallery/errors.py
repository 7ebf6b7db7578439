"""What a gallery raises beside the built-in errors."""


class GalleryFileError(ValueError):
    """A file is damaged, is no gallery, or comes from a newer release."""


class GalleryTooSmallError(ValueError):
    """Too few people are known to keep the false accept rate, so the gallery gives ranks only."""


class SamePersonWarning(UserWarning):
    """Two names seem to be one person, or a sample seems to be misfiled. See `Gallery.suspects`."""
