"""How each kind of network is trained, and the shape of the meta-network. None of it is searched."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Schedule:
    """The settings of Adam, and the rule for early stopping.

    Attributes
    ----------
    epochs : int
        The most that are run.
    batch_size : int
        In patients.
    learning_rate, weight_decay : float
    patience : int
        Training stops after so many epochs without a fall of `min_delta` in the validation loss.
    min_delta : float
        In the units of the loss. For an autoencoder, it is a share of the mean square of its input.
    min_steps : int
        Batches before training may stop.
    """

    epochs: int = 100
    batch_size: int = 128
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    patience: int = 5
    min_delta: float = 2e-3
    min_steps: int = 0


AUTOENCODER_SCHEDULES = {  # a method's `epochs` replaces theirs
    "sae": Schedule(min_delta=5e-3),
    "vae": Schedule(min_delta=5e-3),
    "cae": Schedule(learning_rate=3e-3, weight_decay=1e-4, patience=10, min_delta=5e-3),
}
RANDOM_START_MIN_STEPS = 80  # an autoencoder with random weights can be slow to start
JOINT_ATTENTION_SCHEDULE = Schedule(epochs=15, learning_rate=1e-2, patience=3)
HEAD_SCHEDULE = Schedule(epochs=40, batch_size=64, min_delta=0.01)

META_NETWORK = {"widths": [32, 16], "dropout": 0.5}
META_STEPS = 1200  # batches, whatever the size of the cohort
META_MIN_EPOCHS = 10
