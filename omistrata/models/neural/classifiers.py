"""Small networks from columns to logits. Calling one with labels gives its training loss."""

from torch import Tensor, nn

from omistrata.models.neural.layers import Dropout, hidden_layers

KERNEL = 8
STRIDE = 4
POOLING = 2


class Classifier(nn.Module):
    """Dense layers, after one 1-D convolution if there are `filters`."""

    def __init__(self, inputs: int, outputs: int, widths: list[int], dropout: float, filters: int = 0) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        if filters:
            positions = -(-inputs // (STRIDE * POOLING))
            layers = [
                nn.ZeroPad1d((0, positions * STRIDE * POOLING + KERNEL - STRIDE - inputs)),
                nn.Unflatten(1, (1, -1)),
                nn.Conv1d(1, filters, KERNEL, STRIDE),
                nn.ReLU(),
                nn.AvgPool1d(POOLING),
                nn.Flatten(),
                Dropout(dropout),
            ]
            inputs = filters * positions
        self.layers = nn.Sequential(*layers, nn.Linear(inputs, widths[0]), *hidden_layers([*widths, outputs], dropout))

    def encode(self, x: Tensor) -> Tensor:
        """Logits of shape (n_patients, outputs)."""
        return self.layers(x)

    def forward(self, x: Tensor, labels: Tensor) -> Tensor:
        return nn.functional.cross_entropy(self.layers(x), labels)
