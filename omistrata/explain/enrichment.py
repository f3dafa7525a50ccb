"""Over-representation of gene sets among the genes behind the best biomarkers.

Some genes are picked more easily whatever they do: those that are often mutated, have many reads, or have many
probes. As in goseq (Young et al. 2010), the probability of being picked is fitted as a rising function of that
abundance. The steps of the isotonic fit are strata, and a set is compared with genes of the same strata, by the
exact Cochran-Mantel-Haenszel test. With one stratum, this is Fisher's one-sided test.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse

from omistrata.lazy import lazy_import

stats = lazy_import("scipy.stats")

SMALLEST_SET = 5  # in measured genes
LARGEST_SET = 500
MOST_GENES = 200  # or a tenth of the background, if that is fewer


@dataclass
class Enrichment:
    """The tests of all sets of one collection. Each array has a value for each set."""

    overlap: np.ndarray
    expected: np.ndarray  # the mean overlap of as many genes of like abundance
    p: np.ndarray
    genes: list[list[str]]  # those of the overlap


@dataclass
class GeneSetIndex:
    """One omics' features, the genes of theirs that any set holds, and those sets.

    Attributes
    ----------
    genes : ndarray of str, of shape (n_genes,)
        The background, in order.
    features, of_gene : ndarray of int, of shape (n_links,)
        Each link of a feature to one of `genes`.
    sets : list of (str, str)
        The name and description of each set that has a testable size.
    member : sparse array of shape (n_sets, n_genes)
    """

    genes: np.ndarray
    features: np.ndarray
    of_gene: np.ndarray
    sets: list[tuple[str, str]]
    member: sparse.csr_array

    @classmethod
    def of(cls, symbols: list[list[str]], sets: list[tuple[str, str, list[str]]]) -> "GeneSetIndex":
        """Link features to sets.

        Parameters
        ----------
        symbols : list of list of str
            Each feature's genes.
        sets : list of (str, str, list of str)
            Each set's name, description and genes.

        Returns
        -------
        GeneSetIndex
        """
        annotated = {gene for _, _, genes in sets for gene in genes}
        links = []
        for feature, genes in enumerate(symbols):
            links += [(feature, gene) for gene in dict.fromkeys(genes) if gene in annotated]
        index = {gene: number for number, gene in enumerate(sorted({gene for _, gene in links}))}
        kept, members, starts = [], [], [0]
        for name, description, genes in sets:
            measured = [index[gene] for gene in set(genes) if gene in index]
            if SMALLEST_SET <= len(measured) <= LARGEST_SET:
                kept.append((name, description))
                members += measured
                starts.append(len(members))
        member = sparse.csr_array(
            (np.ones(len(members), int), np.array(members, int), np.array(starts)), (len(kept), len(index))
        )
        features, of_gene = np.array([(feature, index[gene]) for feature, gene in links], int).reshape(-1, 2).T
        return cls(genes=np.array(list(index), str), features=features, of_gene=of_gene, sets=kept, member=member)

    def best_genes(self, place: np.ndarray, eligible: np.ndarray) -> np.ndarray:
        """The genes whose best eligible feature comes first.

        Parameters
        ----------
        place : ndarray of shape (n_features,)
            Each feature's place among the biomarkers; lower is better.
        eligible : ndarray of bool, of shape (n_features,)

        Returns
        -------
        ndarray of int
            Indices into `genes`, in rising order.
        """
        best = np.full(len(self.genes), np.inf)
        np.minimum.at(best, self.of_gene, np.where(eligible, place, np.inf)[self.features])
        order = np.argsort(best, kind="stable")[: min(MOST_GENES, len(best) // 10)]
        return np.sort(order[np.isfinite(best[order])])

    def test(self, chosen: np.ndarray, abundance: np.ndarray) -> Enrichment:
        """Test every set for holding more of the chosen genes than genes of like abundance would.

        Parameters
        ----------
        chosen : ndarray of int
            From `best_genes`.
        abundance : ndarray of shape (n_features,)
            A gene's abundance is the sum over its features.
        """
        picked = np.zeros(len(self.genes), bool)
        picked[chosen] = True
        strata = _strata(np.bincount(self.of_gene, abundance[self.features], len(self.genes)), picked)
        sizes = np.bincount(strata)
        draws = np.bincount(strata, picked).astype(int)
        in_stratum = sparse.csr_array((np.ones(len(strata), int), (np.arange(len(strata)), strata)))
        members = (self.member @ in_stratum).toarray()
        hits = self.member[:, chosen].tocsr()
        hits.sort_indices()
        overlap = hits.sum(axis=1)
        p = np.ones(len(self.sets))
        if len(met := np.flatnonzero(overlap)):
            p[met] = _stratified_tail(overlap[met], members[met], sizes, draws)
        genes = [names.tolist() for names in np.split(self.genes[chosen][hits.indices], hits.indptr[1:-1])]
        return Enrichment(overlap, members @ (draws / sizes), p, genes)


def _strata(abundance: np.ndarray, picked: np.ndarray) -> np.ndarray:
    """Each gene's step in the isotonic regression of being picked on abundance."""
    _, value, counts = np.unique(abundance, return_inverse=True, return_counts=True)
    fitted = optimize.isotonic_regression(np.bincount(value, picked) / counts, weights=counts).x
    return np.unique(fitted, return_inverse=True)[1][value]


def _stratified_tail(overlap: np.ndarray, members: np.ndarray, sizes: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """For each set, P(a sum of hypergeometric counts ≥ overlap).

    Stratum s has sizes[s] genes, of which draws[s] are picked and members[set, s] are in the set.
    """
    most = int(overlap.max())
    at_least = np.zeros((len(overlap), most + 1))  # column k is P(the sum so far ≥ k)
    at_least[:, 0] = 1
    for stratum in np.flatnonzero(draws):
        cases, case = np.unique(members[:, stratum], return_inverse=True)
        counts = np.arange(min(cases[-1], draws[stratum]) + 1)
        probabilities = np.exp(stats.hypergeom.logpmf(counts, sizes[stratum], cases[:, None], draws[stratum]))
        before, at_least = at_least, np.zeros_like(at_least)
        for count in counts:
            at_least += probabilities[case, count, None] * before[:, np.maximum(np.arange(most + 1) - count, 0)]
    return at_least[np.arange(len(overlap)), overlap].clip(0, 1)
