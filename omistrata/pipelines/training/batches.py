"""Give each split's views their batch correction, and an aligner for any cohort that the split holds out whole."""

from dataclasses import replace

import numpy as np

from omistrata.actors.graph import Call, Job
from omistrata.errors import InputError
from omistrata.evaluation.splits import Split
from omistrata.pipelines.execution.passes import Aggregate
from omistrata.pipelines.execution.runner import Runner
from omistrata.pipelines.experiment import Experiment
from omistrata.preprocessing.blocks import SplitView
from omistrata.preprocessing.cohort_effects.aligner import probe_among
from omistrata.preprocessing.cohort_effects.batch_plan import plan_batches, probed_columns
from omistrata.preprocessing.new_samples.distribution import Unscaled

Views = dict[tuple[Split, str], SplitView]  # by split and omics


def with_batches(views: Views, experiment: Experiment, runner: Runner) -> Views:
    """The views, with what `plan_batches` decides for each. Calls and mutations are left as they are.

    Raises
    ------
    InputError
        If `align: auto` would even out cohorts that hold different classes.
    """
    batches = experiment.batches
    if batches is None:
        return views
    jobs = {}
    for (split, name), view in views.items():
        factory = experiment.view_factories[name]
        labels = batches.labels[factory.rows(split)]
        are_calls = view.normalisation.transform == "none" and factory.ranges.whole[view.columns[: view.training]].all()
        if len(set(labels)) > 1 and not are_calls:
            probe = Unscaled(probe_among(np.arange(view.omics.n_features)))
            values: Aggregate[np.ndarray] = Aggregate("batches", view.take(probed_columns(view, labels)), probe)
            call = Call(plan_batches, view, labels, batches.align, values)
            jobs[split, name] = Job("batches", f"the batches of {name}", call)
    planned = {key: replace(views[key], **vars(plan)).with_steps() for key, plan in runner.compute(jobs).items()}
    evened_out = [name for (_, name), view in planned.items() if view.batches is not None or view.aligned]
    if evened_out and batches.align == "auto" and batches.other_case_mix:
        raise InputError(
            f"The cohorts' {evened_out[0]} values are not comparable, and {batches.other_case_mix}. Giving every "
            "cohort the same centre would erase that difference. Set `align: none` to use the values as they are, "
            "`align: cohort` to centre them all the same, or give that cohort `role: external`."
        )
    return views | planned
