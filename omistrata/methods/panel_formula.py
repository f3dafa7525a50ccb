"""A fitted panel as numbers that a lab can put into a spreadsheet.

    x     = the feature's value, normalised, and kept between `low` and `high`
    term  = x, or asinh((x − centre) / spread) where the feature has a centre
    score = intercept + Σ weight × term

The scaler's last stage and the cut at ±5 are folded into the weights, the intercept and the bounds.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from omistrata.models import covariates
from omistrata.models.covariates import CodeIndicators, CovariateModel
from omistrata.models.outputs import Outputs
from omistrata.models.panel.model import PanelModel
from omistrata.models.predictor import Model
from omistrata.preprocessing.assay import omics_behind
from omistrata.preprocessing.new_samples.reference import OmicsReference
from omistrata.preprocessing.steps import scaling
from omistrata.tasks.classification import ClassOutputs
from omistrata.tasks.regression import RegressionOutputs
from omistrata.tasks.survival_outputs import RiskOutputs, StratumBaseline

Row = dict[str, Any]


@dataclass
class Term:
    """One row of the formula. It adds ``weights * term + constant`` to the scores, both of shape (n_outputs,)."""

    row: Row
    weights: np.ndarray
    constant: np.ndarray


def formula_tables(model: Model, references: dict[str, OmicsReference]) -> dict[str, list[Row]]:
    """The rows of `panel`, `panel_covariates` and `panel_constants`.

    Parameters
    ----------
    model : Model
        An exported panel.
    references : dict of str to OmicsReference
        Of its features alone.

    Returns
    -------
    dict of str to list of dict
        Features come in the order of their weights on scaled values, largest first.
    """
    predictor, outputs = model.predictor, model.outputs
    assert isinstance(predictor, PanelModel)
    features = [
        _feature_term(omics_behind(projection.omics), references[projection.omics], position, weights)
        for projection, of_omics in predictor.panel.weights_by_omics()
        for position, weights in enumerate(of_omics)
    ]
    features = [features[at] for at in np.argsort(-np.abs(predictor.panel.linear.weights).max(axis=1), kind="stable")]
    clinical = _covariate_terms(predictor.covariate_model)
    intercept = predictor.panel.linear.intercept + predictor.covariate_model.linear.intercept
    intercept = intercept + sum(term.constant for term in features + clinical)
    origin = outputs.scale.mean if isinstance(outputs, RegressionOutputs) else 0.0

    def by_output(prefix: str, values: np.ndarray) -> Row:
        names = [prefix] if len(values) == 1 else [f"{prefix}_{name}" for name in outputs.names]
        return dict(zip(names, values.tolist()))

    def rows(terms: list[Term]) -> list[Row]:
        return [term.row | by_output("weight", term.weights * outputs.score_unit) for term in terms]

    intercepts = by_output("intercept", origin + intercept * outputs.score_unit)
    return {
        "panel": [row | intercepts for row in rows(features)],
        "panel_covariates": rows(clinical),
        "panel_constants": _constant_rows(outputs),
    }


def _feature_term(omics: str, reference: OmicsReference, position: int, weights: np.ndarray) -> Term:
    normalisation = reference.normalisation
    stages = reference.scaler.stages[:, :, position].astype(float)
    mean, gain = stages[-1]
    reach = scaling.CLIP / gain if gain else 0.0
    marks = mean + np.array([-reach, 0, reach])  # the terms whose scaled values are −5, 0 and 5
    centre = spread = None
    if not reference.scaler.is_linear:
        centre, spread = stages[0, 0], 1 / (stages[0, 1] or 1)
        farthest = np.arcsinh(scaling.WILD)
        marks = centre + spread * np.sinh(marks.clip(-farthest, farthest))
    row = {
        "omics": omics,
        "feature": reference.features[position],
        "transform": normalisation.transform,
        "length": None if reference.lengths is None else float(reference.lengths[position]),
        "total": normalisation.library_size if normalisation.needs_totals else None,
        "by_sample": normalisation.scaling == "sample",
        **_batch_columns(reference, position),
        **dict(zip(("low", "typical", "high"), marks.tolist())),
        "centre": centre,
        "spread": spread,
    }
    return Term(row, weights * gain, -weights * gain * mean)


def _batch_columns(reference: OmicsReference, position: int) -> Row:
    if not (batches := reference.batches):
        return {}
    gains, offsets = batches.gain[:, position].tolist(), batches.offset[:, position].tolist()
    return {
        f"{name}_{batch}": value
        for batch, gain, offset in zip(batches.names, gains, offsets)
        for name, value in (("gain", gain), ("offset", offset))
    }


def _covariate_terms(model: CovariateModel) -> list[Term]:
    """A number's term is its value. A level's is 1 for the patients who have it, and 0 for all others."""
    terms = []
    remaining = model.linear.weights
    blank = dict.fromkeys(("covariate", "level", "low", "typical", "high"))
    for coding in model.codings:
        if isinstance(coding, CodeIndicators):
            levels, shares = [f"{code:.0f}" for code in coding.codes], coding.shares
        elif coding.levels is not None:
            levels, shares = coding.levels, coding.mean
        else:
            slope, remaining = remaining[0] / coding.spread, remaining[1:]
            reach = covariates.CLIP * coding.spread if np.isfinite(coding.spread) else 0.0
            marks = dict(zip(("low", "typical", "high"), (coding.mean + np.array([-reach, 0, reach])).tolist()))
            terms.append(Term(blank | {"covariate": coding.name} | marks, slope, -slope * coding.mean))
            continue
        weights, remaining = remaining[: len(levels)], remaining[len(levels) :]
        for level, effect in zip(levels, weights - shares @ weights):
            terms.append(Term(blank | {"covariate": coding.name, "level": level}, effect, np.zeros_like(effect)))
    return terms


def _constant_rows(outputs: Outputs) -> list[Row]:
    """What turns the scores into the other output columns. A row without a stratum is for all other patients."""
    by_stratum: dict[str | None, dict[str, float]] = {None: _constants(outputs)}
    if isinstance(outputs, RiskOutputs):
        by_stratum |= {name: _risk_constants(baseline, outputs.times) for name, baseline in outputs.baselines.items()}
    return [
        {"stratum": stratum, "name": name, "value": float(value)}
        for stratum, constants in by_stratum.items()
        for name, value in constants.items()
    ]


def _risk_constants(baseline: StratumBaseline, times: list[float]) -> dict[str, float]:
    cuts = {f"cut_point_{number}": cut for number, cut in enumerate(baseline.cut_points, 1)}
    return cuts | {f"hazard_{time:.10g}": hazard for time, hazard in zip(times, baseline.hazard)}


def _constants(outputs: Outputs) -> dict[str, float]:
    if isinstance(outputs, ClassOutputs):
        weights = outputs.call_weights / outputs.call_weights.max()
        return {f"call_weight_{name}": weight for name, weight in zip(outputs.classes, weights)}
    if isinstance(outputs, RiskOutputs):
        return _risk_constants(StratumBaseline(outputs.cut_points, outputs.hazard), outputs.times)
    if isinstance(outputs, RegressionOutputs):
        scale = outputs.scale
        logarithmic = {} if scale.log_shift is None else {"log_factor": scale.log_bias, "log_shift": scale.log_shift}
        return logarithmic | {"lowest": scale.lowest, "highest": scale.highest}
    return {}
