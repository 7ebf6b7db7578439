"""What a gallery raises beside the built-in errors."""


class GalleryFileError(ValueError):
    """A file is damaged, is no gallery, or comes from a newer release."""


class GalleryTooSmallError(ValueError):
    """Too little is enrolled to set a threshold, so the gallery gives ranks only."""
