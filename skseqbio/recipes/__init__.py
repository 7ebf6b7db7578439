"""Ready pipelines, from raw samples to labels."""

from skseqbio.recipes.pipelines import make_face_pipeline, make_gait_pipeline

__all__ = ["make_face_pipeline", "make_gait_pipeline"]
