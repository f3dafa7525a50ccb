"""The public names of `omistrata.estimators`."""

from omistrata.estimators import OmicsClassifier, OmicsClusterer, OmicsRegressor, OmicsSurvival, as_frame

__all__ = ["OmicsClassifier", "OmicsClusterer", "OmicsRegressor", "OmicsSurvival", "as_frame"]
