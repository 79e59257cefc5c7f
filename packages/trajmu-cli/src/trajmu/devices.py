"""Which device models run on. Torch is imported only once a name is resolved."""

from trajmu.errors import SettingsError, require_known

DEVICES = ("auto", "cpu", "cuda", "mps")


def resolve_device(name: str) -> str:
    """``cpu``, ``cuda`` or ``mps``. ``auto`` is CUDA where there is one, else MPS, else the CPU."""
    require_known("device", name, DEVICES)
    import torch

    present = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    if name == "auto":
        return next(kind for kind, found in present.items() if found)
    if not present[name]:
        raise SettingsError(
            f"PyTorch {torch.__version__} finds no {name} device on this machine: use --device cpu"
        )
    return name
