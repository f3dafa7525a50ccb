"""Clinical tables. Every cell stays text until a study says what its column is for."""

from omistrata.readers.clinical.tables import frame_as_clinical, read_clinical

__all__ = ["frame_as_clinical", "read_clinical"]
