"""A small network with the structure of TinyViT, for tests of whole plans."""

from support.opencl import Graph


def _conv(g, x, channels, filters, size=1, **attributes):
    weights = g.weights(filters, channels // attributes.get("group", 1), size, size, scale=0.2)
    return g.Conv(x, weights, g.weights(filters), pads=[size // 2] * 4, **attributes)


def _linear(g, x, inputs, outputs):
    return g.Add(g.MatMul(x, g.weights(inputs, outputs, scale=0.2)), g.weights(outputs))


def _window_attention(g, x, side, window):
    count = -(-side // window)
    padded = g.Pad(x, [0, 0, 0, 0, 0, count * window - side, count * window - side, 0])
    cut = g.Transpose(g.Reshape(padded, [count, window, count, window, 16]), perm=[0, 2, 1, 3, 4])
    normal = g.LayerNormalization(g.Reshape(cut, [-1, window * window, 16]), g.weights(16), g.weights(16))
    heads = g.Transpose(g.Reshape(_linear(g, normal, 16, 96), [0, 0, 2, 48]), perm=[0, 2, 1, 3])
    q, k, v = (g.Slice(heads, [start], [start + 16], [3]) for start in (0, 16, 32))
    scores = g.Add(g.Mul(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), 0.25), g.weights(2, window**2, window**2))
    mixed = g.Reshape(g.Transpose(g.MatMul(g.Softmax(scores), v), perm=[0, 2, 1, 3]), [0, 0, 32])
    joined = g.Transpose(g.Reshape(_linear(g, mixed, 32, 16), [count, count, window, window, 16]), perm=[0, 2, 1, 3, 4])
    whole = g.Reshape(joined, [1, count * window, count * window, 16])
    return g.Add(x, g.Slice(whole, [0, 0], [side, side], [1, 2]))


def small_encoder(side=20):
    """The model and its feeds. At the default size its tensors are of 6 to 100 KiB."""
    g = Graph()
    image = g.Transpose(g.input(1, 2 * side, 2 * side, 1), perm=[0, 3, 1, 2])
    x = g.Gelu(_conv(g, image, 1, 16, 3, strides=[2, 2]))
    wide = g.Gelu(_conv(g, g.Gelu(_conv(g, x, 16, 64)), 64, 64, 3, group=64))
    x = g.Transpose(g.Gelu(g.Add(x, _conv(g, wide, 64, 16))), perm=[0, 2, 3, 1])
    x = _window_attention(g, x, side, 3)
    x = g.Add(x, _linear(g, g.Gelu(_linear(g, x, 16, 64)), 64, 16))
    return g.model(_linear(g, x, 16, 4)), g.feeds
