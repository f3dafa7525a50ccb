"""The meanings of the report's terms, each given once, where it first appears."""

import re

# The term, a pattern that finds it if its name would not, and its meaning
TERMS = [
    ("Held-out", r"held.out", "Predicted by a model that was fitted without that patient."),
    ("Fold", r"folds?\b(?! (change|enrich))", "A part of the patients, held out in its turn while the rest train."),
    ("Repeat", r"repeats?\b", "One pass through all the folds; each divides the patients anew."),
    ("External cohort", "", "Patients from another source, who played no part in fitting."),
    ("Feature", "", "One measured quantity, such as a gene's expression or a probe's methylation."),
    ("Covariate", "", "A clinical variable that the model uses beside the omics."),
    ("Stratum", r"strat(um|a|ified)\b", "A group, such as a cohort, within which patients are compared."),
    ("95% interval", "", "The range of values that agree with the data. More patients would narrow it."),
    ("p", r"p [=<]|p-value|(?<![\w-])p$", "How often chance alone would give a result this strong."),
    ("FDR", "", "False discovery rate: the share of false findings to expect among those this strong."),
    ("auto", r"auto\b", "The default method, which combines several models."),
    ("Baseline", "", "A plain penalised regression on all features, for comparison."),
    ("No omics", "", "A model of any covariates alone; without any, a guess."),
    ("Missing omics", "", "A model that knows only which omics a patient lacks. It should be no better than a guess."),
    ("Batch", r"^batch$", "A model that knows only the batch or cohort. It should be no better than a guess."),
    ("Balanced accuracy", "", "The share called correctly in each class, averaged so that classes count equally."),
    ("Accuracy", r"(?<!balanced )accuracy", "The share of patients called correctly."),
    ("Sensitivity", "", "The share of a class's patients who are called that class."),
    ("Positive predictive value", "", "The share of the calls of a class that are right."),
    ("F1", "", "Joins sensitivity and positive predictive value. Macro F1 is its plain mean over classes."),
    ("ROC curve", "", "Sensitivity against false alarms (1 − specificity), over all thresholds."),
    ("AUC", "", "The chance that a patient with the outcome scores above one without: 0.5 is chance, 1 is perfect."),
    ("Brier score", "", "The mean squared error of the probabilities. Lower is better."),
    ("Log loss", "", "The mean of −log of the probability given to the truth. Lower is better."),
    ("Calibration", "", "Whether what is given a probability of 80% happens 80% of the time. Its error is the gap."),
    ("Prediction set", r"prediction set|set size", "The classes that cannot be ruled out for a patient."),
    ("Prediction interval", "", "The values that cannot be ruled out for a patient."),
    ("Coverage", "", "How often the prediction set or interval holds the truth."),
    ("R²", "", "The share of the outcome's variance that is explained: 0 is none, 1 is all."),
    ("RMSE", "", "The root of the mean squared error, in the outcome's units."),
    ("MAE", "", "The mean absolute error, in the outcome's units."),
    ("Spearman", r"spearman|pearson\b(?!')", "Spearman's and Pearson's correlations of prediction and truth."),
    ("Hazard ratio", "", "How many times as fast events occur in one group as in another. 1 is no difference."),
    ("Risk score", "", "The model's log hazard for a patient. Higher is worse."),
    ("Median survival", "", "The time by which half have had the event; not reached if fewer have."),
    ("C-index", "", "How often, of two patients, the one with more risk has the event first: 0.5 is chance."),
    ("Kaplan-Meier curve", "kaplan-meier", "The estimated share of patients still without the event, over time."),
    ("Censored", "", "Without the event when last seen."),
    ("Log-rank test", "log-rank", "A test of whether survival curves differ."),
    ("Simes' rule", "simes", "A way to join several tests' p-values into one."),
    ("Test of trend", r"test of trend|trend over", "Whether the hazard rises from the low group to the high."),
    ("Cox model", r"cox\b", "The regression that gives hazard ratios: univariate alone, multivariate adjusted."),
    ("Proportional hazards p", "", "If small, the hazard ratio changes over time."),
    ("Permutation test", "permutation", "The analysis repeated on shuffled outcomes, to see what chance gives."),
    ("Cluster", "", "A group of patients with like omics, found without any labels: a candidate subtype."),
    ("Continuum", "", "Patients who differ by degrees, with no gaps between groups."),
    ("Stability", "", "The Jaccard overlap of a cluster with its version among held-out patients, from 0 to 1."),
    ("Cramér's V", "", "The strength of an association between two sets of categories, from 0 to 1."),
    ("Rank η", r"rank (η|eta)", "The strength of an association between clusters and a number, from 0 to 1."),
    ("Gap score", "", "How much more cleanly the graph of neighbouring patients splits into k parts than into k + 1."),
    ("Eigenvalue", r"evidence for each k", "Near 1 if the graph of neighbouring patients splits cleanly into k parts."),
    ("Silhouette", "", "How much nearer a patient is to their own cluster than to the next, from −1 to 1."),
    ("Confidence", r"^confidence$", "The probability of the nearest cluster, by a model that never saw the patient."),
    ("In-group proportion", "", "The share of a cluster's nearest neighbours who are in it too."),
    ("Aligned", "", "Brought to the training scale without labels, as a whole cohort or sample by sample."),
    ("t-SNE", "", "A map that puts like patients close together. Distances between its groups mean little."),
    ("Latent features", "", "The few numbers in which a model sums up a patient."),
    ("SHAP value", "", "How far one feature moved one patient's prediction. A plus is toward it."),
    ("Effect size", r"^effect size$", "The size of a difference, free of units: for markers, Cohen's d or h."),
    ("Found again in folds", "", "The share of training sets in which the feature passes the FDR threshold too."),
    ("Gene set", "", "The genes of one pathway or function."),
    ("Fold enrichment", "", "How many times more of the set's genes were found than chance would give."),
    ("Panel", "", "A few features and a formula, which a laboratory could measure and compute."),
    ("Inner loss", r"inner (loss|fold)", "The error in folds within the training patients, which chooses settings."),
    ("Core consistency", "", "CORCONDIA: how well a CP decomposition of this rank, or number of factors, fits."),
    ("Autoencoder", r"(auto)?encoder", "A network that learns to compress an omics into latent features."),
]


class Glossary:
    """Remembers which terms a page has explained, as it is written from top to bottom."""

    def __init__(self) -> None:
        self._waiting = {
            term: (re.compile(rf"(?<!\w)(?:{pattern or re.escape(term)})", re.IGNORECASE | re.MULTILINE), meaning)
            for term, pattern, meaning in TERMS
        }

    def new_in(self, texts: list[str]) -> list[tuple[str, str]]:
        """The terms that first appear in these texts, with their meanings.

        Examples
        --------
        >>> glossary = Glossary()
        >>> [term for term, _ in glossary.new_in(["a C-index of 0.7"])], glossary.new_in(["the C-index"])
        (['C-index'], [])
        """
        text = "\n".join(texts)
        found = [term for term, (pattern, _) in self._waiting.items() if pattern.search(text)]
        return [(term, self._waiting.pop(term)[1]) for term in found]
