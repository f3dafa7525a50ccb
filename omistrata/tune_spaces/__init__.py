"""Search spaces, as data. The first value of each setting is the published one, where there is one."""

from pydantic import BaseModel, ConfigDict

from omistrata.tune_spaces import heads, tensor


class Spaces(BaseModel):
    """A method's `search` key: any list or range given there replaces the default."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    gbdt: heads.GbdtSpace = heads.GbdtSpace()
    forest: heads.ForestSpace = heads.ForestSpace()
    adaboost: heads.AdaBoostSpace = heads.AdaBoostSpace()
    linear: heads.LinearSpace = heads.LinearSpace()
    naive_bayes: heads.NaiveBayesSpace = heads.NaiveBayesSpace()
    knn: heads.KnnSpace = heads.KnnSpace()
    svm: heads.SvmSpace = heads.SvmSpace()
    cnn: heads.CnnSpace = heads.CnnSpace()
    dense: heads.DenseSpace = heads.DenseSpace()
    factors: tensor.FactorsSpace = tensor.FactorsSpace()
    groups: tensor.GroupsSpace = tensor.GroupsSpace()
