"""The methods that a study can name. Each is a short composition of the parts in `models`."""

from omistrata.methods.ae_tensor import AeTensor
from omistrata.methods.auto import Auto
from omistrata.methods.caem_gbdt import CaemGbdt
from omistrata.methods.method import Method
from omistrata.methods.panel import Panel
from omistrata.methods.stacking import Stacking

METHODS: dict[str, type[Method]] = {
    "auto": Auto,
    "caem-gbdt": CaemGbdt,
    "ae-tensor": AeTensor,
    "stacking": Stacking,
    "panel": Panel,
}
