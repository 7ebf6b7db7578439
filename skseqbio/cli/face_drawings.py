"""What ``skseqbio inspect`` draws of photographs and videos of faces."""

from pathlib import Path
from typing import Any

from sklearn.utils import Bunch

from skseqbio._pixels import pixels
from skseqbio._samples import is_absent
from skseqbio.datasets._images import open_image
from skseqbio.datasets.face_files import LARGEST_PORTRAIT
from skseqbio.evaluation import plot_scanpath
from skseqbio.face import FoundFace
from skseqbio.video import VIDEO_SUFFIXES
from skseqbio.video.face_tracks import MOST_FACES_KEPT


def rows_of_faces(samples: Bunch) -> list[tuple[str, tuple[Path, list[FoundFace]]]]:
    """A name, a file and its faces for each photograph, and for each person in a video."""
    rows: dict[str, tuple[Path, list[FoundFace]]] = {}
    for face, group in zip(samples.data, samples.groups, strict=True):
        file, _, number = group.rpartition("#")
        name = file if getattr(face, "time", None) is None else f"{file}, face {number}"
        _, faces = rows.setdefault(name, (Path(file), []))
        if isinstance(face, FoundFace):
            faces.append(face)
    return list(rows.items())


def draw_faces(row: Any, found: tuple[Path, list[FoundFace]], recipe: Any) -> dict[str, Any]:
    """Draw one of the `rows_of_faces`, and return its facts."""
    file, faces = found
    width = height = None
    if file.suffix.lower() in VIDEO_SUFFIXES:
        _draw_filmed_person(row, faces)
    else:
        width, height = _draw_photograph(row, file, faces, recipe)
    return {"width": width, "height": height, "boxes": [list(face.box) for face in faces]}


def show(ax: Any, image: Any, title: str, colours: str = "gray", **options: Any) -> None:
    """Draw an image under a title, without ticks."""
    ax.imshow(image, cmap=colours, **options)
    ax.set(title=title, xticks=[], yticks=[])


def _draw_filmed_person(row: Any, faces: list[FoundFace]) -> None:
    for ax, face in zip(row.subplots(1, MOST_FACES_KEPT), faces, strict=False):
        show(ax, face.image, f"At {face.time:.1f} s")
    for ax in row.axes[len(faces) :]:
        ax.axis("off")
    if not faces:
        row.axes[0].set_title("No face")


def _draw_photograph(row: Any, file: Path, faces: list[FoundFace], recipe: Any) -> tuple[int, int]:
    """Returns the upright photograph's width and height."""
    from matplotlib.patches import Rectangle

    with open_image(file) as image:
        height, width = pixels(image).shape[:2]
        photo = pixels(image, LARGEST_PORTRAIT)
    whole, seen, scan = row.subplots(1, 3, width_ratios=[1.5, 1, 1])
    shown = photo[..., 0] if photo.shape[2:] == (2,) else photo
    show(whole, shown, "Image", extent=(0, width, height, 0))
    for number, (left, top, *size) in enumerate((face.box for face in faces), start=1):
        whole.add_patch(Rectangle((left, top), *size, fill=False, color="lime"))
        whole.text(left, top, number, va="top", fontsize=8, bbox={"color": "lime", "pad": 1})
    (normalised,) = recipe["normalize"].transform([photo])
    if is_absent(normalised):
        seen.set_title("No main face" if faces else "No face")
        seen.axis("off")
        scan.axis("off")
    else:
        show(seen, normalised, "Main face")
        plot_scanpath(normalised, recipe["scan"], ax=scan).set_title("First fixations")
    return width, height
