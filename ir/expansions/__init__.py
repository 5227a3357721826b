"""What composite ops mean, in simpler ops, and the algorithms that builders share with them. Nothing here is public."""

import functools

from tfport.ir.discovery import import_submodules


@functools.cache
def register_all() -> None:
    import_submodules(__name__, __path__)
