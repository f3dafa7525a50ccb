"""The methods as scikit-learn estimators. They run the stages of a study in memory, without cross-validation."""

from omistrata.estimators.classifier import OmicsClassifier
from omistrata.estimators.clusterer import OmicsClusterer
from omistrata.estimators.inputs import as_frame
from omistrata.estimators.regressor import OmicsRegressor
from omistrata.estimators.survival import OmicsSurvival

__all__ = ["OmicsClassifier", "OmicsClusterer", "OmicsRegressor", "OmicsSurvival", "as_frame"]
