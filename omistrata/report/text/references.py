"""The papers that the methods text may cite."""

import re

# By first author and year, as the text names them
REFERENCES = {
    ("Ameen", 2025): "Ameen et al. Stacked deep learning ensemble for multiomics cancer type classification: "
    "development and validation study. JMIR Bioinformatics and Biotechnology, 2025.",
    ("Benjamini", 1995): "Benjamini Y, Hochberg Y. Controlling the false discovery rate: a practical and powerful "
    "approach to multiple testing. Journal of the Royal Statistical Society B 57:289–300, 1995.",
    ("Braytee", 2024): "Braytee et al. Identification of cancer risk groups through multi-omics integration using "
    "autoencoder and tensor analysis. Scientific Reports, 2024.",
    ("CAEM-GBDT", 2024): "CAEM-GBDT: a cancer subtype identifying method using multi-omics data and convolutional "
    "autoencoder network. Frontiers in Bioinformatics, 2024.",
    ("Cox", 1972): "Cox DR. Regression models and life-tables. Journal of the Royal Statistical Society B "
    "34:187–220, 1972.",
    ("Harrell", 1982): "Harrell FE, Califf RM, Pryor DB, Lee KL, Rosati RA. Evaluating the yield of medical tests. "
    "JAMA 247:2543–2546, 1982.",
    ("Kaplan", 1958): "Kaplan EL, Meier P. Nonparametric estimation from incomplete observations. Journal of the "
    "American Statistical Association 53:457–481, 1958.",
    ("Kapp", 2007): "Kapp AV, Tibshirani R. Are clusters found in one dataset present in another dataset? "
    "Biostatistics 8:9–31, 2007.",
    ("Ke", 2017): "Ke G, Meng Q, Finley T, et al. LightGBM: a highly efficient gradient boosting decision tree. "
    "Advances in Neural Information Processing Systems 30, 2017.",
    ("Lundberg", 2017): "Lundberg SM, Lee SI. A unified approach to interpreting model predictions. Advances in "
    "Neural Information Processing Systems 30, 2017.",
    ("Sadinle", 2019): "Sadinle M, Lei J, Wasserman L. Least ambiguous set-valued classifiers with bounded error "
    "levels. Journal of the American Statistical Association 114:223–234, 2019.",
    ("van der Maaten", 2008): "van der Maaten LJP, Hinton GE. Visualizing data using t-SNE. Journal of Machine "
    "Learning Research 9:2579–2605, 2008.",
    ("Young", 2010): "Young MD, Wakefield MJ, Smyth GK, Oshlack A. Gene ontology analysis for RNA-seq: accounting for "
    "selection bias. Genome Biology 11:R14, 2010.",
}


def cited_in(text: str) -> list[str]:
    """The references that `text` cites.

    Examples
    --------
    >>> [paper[:6] for paper in cited_in("Cox models (Cox, 1972), and Kaplan-Meier curves")]
    ['Cox DR']
    """
    return [
        paper
        for (author, year), paper in REFERENCES.items()
        if re.search(rf"{author}( et al\.| and \w+)?(, | \(){year}", text)
    ]
