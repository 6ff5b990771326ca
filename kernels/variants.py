"""Every way to run each kind of step, best first. The last of each is portable and suits every device."""

from collections.abc import Mapping, Sequence

from tilesam.core.graph import steps
from tilesam.kernels import attention, depthwise, map, normalize, product, reduce, take
from tilesam.kernels.spec import Variant

VARIANTS: Mapping[type[steps.Step], Sequence[Variant]] = {
    steps.Attention: attention.VARIANTS,
    steps.Depthwise: depthwise.VARIANTS,
    steps.Map: map.VARIANTS,
    steps.Normalize: normalize.VARIANTS,
    steps.Product: product.VARIANTS,
    steps.Reduce: reduce.VARIANTS,
    steps.Take: take.VARIANTS,
}
