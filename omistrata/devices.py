"""Whether PyTorch can really compute on a GPU, and the settings that make it repeat itself there."""

import warnings
from functools import cache

from omistrata.lazy import lazy_import

torch = lazy_import("torch")


@cache
def usable_device(device: str) -> str:
    """`device`; or "cpu", with a warning, if it is a GPU for which this build of PyTorch has no kernels.

    `torch.cuda.is_available` is true on such a GPU, so a kernel is tried. cuDNN is set to give the same result each
    time, and to keep float32's precision.
    """
    if not device.startswith("cuda"):
        return device
    try:
        (torch.ones(1, device=device) + 1).item()
    except (RuntimeError, AssertionError) as error:  # the second is how a build without CUDA says so
        cause = str(error).strip().splitlines()[0]
        warnings.warn(f"PyTorch cannot use the GPU ({cause}), so the CPU does its work.", stacklevel=2)
        return "cpu"
    torch.backends.cudnn.deterministic = True
    torch.backends.cudnn.benchmark = False
    torch.backends.cudnn.allow_tf32 = False
    return device
