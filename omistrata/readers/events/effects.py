"""Whether a mutation's effect changes the protein, in the terms of MAF, VEP, SnpEff and ANNOVAR."""

import re

import polars as pl

from omistrata.errors import InputError, examples

# Effects, without their case and punctuation. SILENT is tried first.
SILENT = re.compile(
    r"^(|na|none|unknown|other|silent.*|substitutioncodingsilent|rna|igr|exon(ic|variant)?|fusion|targetedregion)$"
    r"|^(synonymous|denovostart|nonsensemediated|nmd|ncrna|lincrna|maturemirna|codingsequence|codingtranscript)"
    r"|utr|flank|intron|intergenic|intragenic|upstream|downstream|noncoding|retained|regulatory|promoter|tfb"
    r"|splic.*(region|5thbase|tract)|incompleteterminal|sequencefeature|^transcript(variant)?$|contact|interaction"
)
NON_SILENT = re.compile(
    r"missense|nonsense|nonstop|nonsynonymous|truncat|frameshift|inframe|translationstart|proteinaltering"
    r"|(start|stop)(codon|gain|los)|splic(e|ing)($|site|donor|acceptor|mutation)|initiatorcodon|rareaminoacid"
    r"|codon(change|insertion|deletion)|exon(loss|deleted)|transcriptablation|readthrough|multihit|^indel$"
)
MOST_UNKNOWN = 0.1  # the share of calls whose effect may be a term that neither pattern knows


def alters_protein(effect: str) -> bool | None:
    """Whether any of a call's terms changes the protein, or None if none of them is known."""
    terms = [re.sub(r"[\W_]+", "", term) for term in re.split(r"[;,&|+]", effect.lower())]
    others = [term for term in terms if not SILENT.search(term)]
    if any(NON_SILENT.search(term) for term in others):
        return True
    return None if len(others) == len(terms) else False


def silent_effects(effects: pl.Series, uri: str) -> list[str]:
    """The effects that do not count, with unknown ones first."""
    verdicts = {effect: alters_protein(effect) for effect in effects.unique().sort()}
    unknown = [effect for effect, alters in verdicts.items() if alters is None]
    if (count := int(effects.is_in(unknown).sum())) > MOST_UNKNOWN * len(effects):
        raise InputError(
            f"{uri}: {count:,} of {len(effects):,} mutations have an effect that does not say whether the protein "
            f"changes: {examples(unknown, 8)}. Write them as MAF, VEP, SnpEff or ANNOVAR terms, such as "
            "Missense_Mutation or Silent."
        )
    return unknown + [effect for effect, alters in verdicts.items() if alters is False]
