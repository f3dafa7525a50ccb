"""New settings from earlier trials, by Optuna's tree-structured Parzen estimator (Bergstra et al., 2011)."""

import threading
from typing import Any

from omistrata.lazy import lazy_import
from omistrata.models.heads.search import Trial
from omistrata.tune_spaces.ranges import Range
from omistrata.tune_spaces.space import Settings, Space

optuna = lazy_import("optuna")

_verbosity = threading.Lock()  # Optuna has one for the whole process


def suggest_settings(space: Space, earlier: list[Trial], count: int, seed: int) -> list[Settings]:
    """Suggest settings near those of the best trials, and apart from each other.

    Parameters
    ----------
    space : Space
    earlier : list of Trial
        Of settings from this space. Dropped ones count as worse than all that finished.
    count : int
    seed : int

    Returns
    -------
    list of dict
        They may repeat each other, or an earlier trial.
    """
    distributions = {name: _distribution(values) for name, values in space}
    study = _quiet_study(optuna.samplers.TPESampler(n_startup_trials=0, constant_liar=True, seed=seed))
    study.add_trials(_frozen_trial(trial, space, distributions) for trial in earlier)
    return [_settings(study.ask(distributions).params, space) for _ in range(count)]


def _quiet_study(sampler: Any) -> Any:
    """A study in memory, made without Optuna's announcement. The user's own studies keep theirs."""
    with _verbosity:
        level = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        try:
            return optuna.create_study(direction="minimize", sampler=sampler)
        finally:
            optuna.logging.set_verbosity(level)


def _distribution(values: list[Any] | Range) -> Any:
    """Optuna chooses a position in a list, since it takes no value that is itself a list."""
    if not isinstance(values, Range):
        return optuna.distributions.CategoricalDistribution(range(len(values)))
    kind = optuna.distributions.IntDistribution if values.is_whole else optuna.distributions.FloatDistribution
    return kind(values.low, values.high, log=values.log)


def _frozen_trial(trial: Trial, space: Space, distributions: dict[str, Any]) -> Any:
    return optuna.trial.create_trial(
        state=optuna.trial.TrialState.PRUNED if trial.dropped else optuna.trial.TrialState.COMPLETE,
        value=trial.loss,
        params={
            name: trial.settings[name] if isinstance(values, Range) else values.index(trial.settings[name])
            for name, values in space
        },
        distributions=distributions,
        intermediate_values=dict(enumerate(trial.losses)),
    )


def _settings(params: dict[str, Any], space: Space) -> Settings:
    return {
        name: values.nearest(params[name]) if isinstance(values, Range) else values[params[name]]
        for name, values in space
    }
