"""Pictures of single objects, measured into a table."""

from fitline.pictures.folder import measure_folder

__all__ = ["measure_folder"]
