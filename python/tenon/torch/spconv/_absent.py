"""Stand-ins for the names of spconv's that Tenon cannot honour."""

from typing import Any, NoReturn


class _Refusing(type):
    """Its classes can be imported, registered and tested for, but not used."""

    _message: str

    def __call__(cls, *arguments: Any, **options: Any) -> NoReturn:
        raise NotImplementedError(cls._message)

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return absent(f"{cls.__name__}.{name}")


def absent(name: str, reason: str = "", base: type = object) -> Any:
    message = f"Tenon's spconv has no {name}{reason and ': '}{reason}."
    return _Refusing(name, (base,), {"_message": message, "__doc__": message})


def absent_names(names: str, reason: str, base: type = object) -> dict[str, Any]:
    return {name: absent(name, reason, base) for name in names.split()}


FOUR_AXES = "its grids have at most three axes"
OWN_KERNELS = "that belongs to spconv's own kernels. Use the layers, or tenon.torch.sparse_conv"
