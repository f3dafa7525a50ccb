"""Over-representation of gene sets among the genes behind the best biomarkers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

SMALLEST_SET, LARGEST_SET = 5, 500  # in measured genes
MOST_GENES = 200  # or a tenth of the background, if that is fewer


@dataclass
class Links:
    """One omics' features, the genes of theirs that any set holds, and those sets."""

    genes: np.ndarray
    features: np.ndarray  # with `of_gene`: each link of a feature to a gene
    of_gene: np.ndarray
    sets: list[tuple[str, str]]
    member: sparse.csr_array  # (sets, genes)

    @classmethod
    def of(cls, symbols: list[list[str]], sets: list[tuple[str, str, list[str]]]) -> "Links":
        annotated = {gene for _, _, genes in sets for gene in genes}
        pairs = [(at, gene) for at, genes in enumerate(symbols) for gene in dict.fromkeys(genes) if gene in annotated]
        number = {gene: at for at, gene in enumerate(sorted({gene for _, gene in pairs}))}
        measured = [
            (name, about, [number[gene] for gene in set(genes) if gene in number]) for name, about, genes in sets
        ]
        kept = [one for one in measured if SMALLEST_SET <= len(one[2]) <= LARGEST_SET]
        starts, columns = np.cumsum([0, *(len(one[2]) for one in kept)]), [gene for one in kept for gene in one[2]]
        member = sparse.csr_array(
            (np.ones(len(columns), int), np.array(columns, int), starts), (len(kept), len(number))
        )
        features, of_gene = np.array([(at, number[gene]) for at, gene in pairs], int).reshape(-1, 2).T
        return cls(np.array(list(number), str), features, of_gene, [one[:2] for one in kept], member)

    def best_genes(self, importance: np.ndarray) -> np.ndarray:
        """A gene's score is the chance that as many random features as it has would hold one as good as its best.

        So a gene gains nothing from having many probes.
        """
        linked = importance[self.features]
        share = (len(linked) - np.searchsorted(np.sort(linked), linked) - 0.5) / max(len(linked), 1)
        best = np.ones(len(self.genes))
        np.minimum.at(best, self.of_gene, np.where(linked > 0, share, 1))
        chance = 1 - (1 - best) ** np.bincount(self.of_gene, minlength=len(best))
        order = np.argsort(chance, kind="stable")[: min(MOST_GENES, len(best) // 10)]
        return order[best[order] < 1]

    def test(self, chosen: np.ndarray) -> list[dict[str, Any]]:
        """One-sided Fisher tests, with Benjamini-Hochberg FDR over every set. Sets with no overlap are not listed."""
        from scipy import stats

        if not len(chosen) or not self.sets:
            return []
        hits, background = self.member[:, chosen].tocsr(), len(self.genes)
        overlap, size = hits.sum(axis=1), self.member.sum(axis=1)
        cases, case = np.unique(np.c_[overlap, size], axis=0, return_inverse=True)
        p = stats.hypergeom.sf(cases[:, 0] - 1, background, cases[:, 1], len(chosen)).clip(0, 1)[case]
        fdr, names = stats.false_discovery_control(p), self.genes[chosen]
        return [
            {
                "gene_set": self.sets[at][0],
                "description": self.sets[at][1],
                "overlap": int(overlap[at]),
                "set_size": int(size[at]),
                "selected": len(chosen),
                "background": background,
                "fold_enrichment": float(overlap[at] * background / size[at] / len(chosen)),
                "p": float(p[at]),
                "fdr": float(fdr[at]),
                "genes": names[np.sort(hits.indices[hits.indptr[at] : hits.indptr[at + 1]])].tolist(),
            }
            for at in np.argsort(p, kind="stable")
            if overlap[at]
        ]
