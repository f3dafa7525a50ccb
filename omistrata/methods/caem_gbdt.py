"""Convolutional autoencoders with CBAM, then boosted trees on codes and reconstructions."""

from dataclasses import replace
from typing import Any, Literal

from omistrata.methods.encoded import Attention, Encoded, EncoderName, HeadName
from omistrata.methods.method import Aims, Search, Shape
from omistrata.models.encoders import AUTOENCODERS, Plan
from omistrata.models.patients import Lesson
from omistrata.models.predictor import Fit

RECONSTRUCTED = 1000  # features of each omics: the most variable


class CaemGbdt(Encoded):
    method: Literal["caem-gbdt"] = "caem-gbdt"
    encoder: EncoderName = "cae"
    attention: Attention = "channel-spatial"
    head: HeadName = "gbdt"

    def plans(self, shapes: dict[str, Shape]) -> list[Plan]:
        plans = [self.plan(name, shape, (64,)) for name, shape in shapes.items()]
        return self.together([replace(p, features=RECONSTRUCTED) if p.kind in AUTOENCODERS else p for p in plans])

    @property
    def joint_attention(self) -> str | None:
        return None if self.attention == "none" else self.attention

    def candidates(self, aims: Aims) -> list[dict[str, Any]]:
        return self.head_candidates(self.head)

    def fit(self, lesson: Lesson, aims: Aims, search: Search | None) -> Fit:
        assert search is not None
        return self.compose(lesson, search, self.head)
