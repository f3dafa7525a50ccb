"""How X is taken apart, and how y is matched to it."""

import pandas as pd
import pytest

from omistrata import InputError
from omistrata.estimators.inputs import EstimatorInput

RNA = pd.DataFrame({"ESR1": [1.0, 2.0]}, index=["a", "b"])


def test_y_follows_ids_but_not_row_numbers():
    assert EstimatorInput.of(RNA).matched(pd.Series([20, 10], ["b", "a"])).tolist() == [10, 20]
    assert EstimatorInput.of(RNA.to_numpy()).matched(pd.Series([20, 10], [1, 0])).tolist() == [20, 10]
    with pytest.raises(InputError, match="no value for the patients 'b'"):
        EstimatorInput.of({"rna": RNA}).matched(pd.Series([10], ["a"]))


def test_clinical_is_no_omics_and_a_patient_may_lack_one():
    data = EstimatorInput.of({"rna": RNA, "protein": RNA.loc[["b"]], "clinical": RNA.set_axis(["age"], axis=1)})
    cohort = data.cohort({name: data.stream(name).matrix() for name in data.omics}, ["age"])
    present = {name: modality.present.tolist() for name, modality in cohort.modalities.items()}
    assert present == {"rna": [True, True], "protein": [False, True]}
