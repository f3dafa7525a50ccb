"""Search spaces, as data. The first value of each setting is the published one, where there is one."""

from pydantic import BaseModel, ConfigDict

from omistrata.tune_spaces import heads, tensor


class Spaces(BaseModel):
    """A method's `search` key: any list given there replaces the default."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    gbdt: heads.Gbdt = heads.Gbdt()
    forest: heads.Forest = heads.Forest()
    adaboost: heads.AdaBoost = heads.AdaBoost()
    linear: heads.Linear = heads.Linear()
    naive_bayes: heads.NaiveBayes = heads.NaiveBayes()
    knn: heads.Knn = heads.Knn()
    svm: heads.Svm = heads.Svm()
    cnn: heads.Cnn = heads.Cnn()
    dense: heads.Dense = heads.Dense()
    factors: tensor.Factors = tensor.Factors()
    groups: tensor.Groups = tensor.Groups()
