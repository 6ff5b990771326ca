"""A model that cannot run is refused before any launch, with the node, the shapes, the arithmetic and the cause."""

import numpy as np
import pytest

from support.opencl import Graph
from support.vision_models import declared, keras_classifier
from tilesam.core import ModelError, Session


def refusal(model, *shape, device="auto"):
    stages = []
    with pytest.raises(ModelError) as caught:
        feeds = {"input0": np.zeros(shape, np.float32)}
        Session(model, device).run(None, feeds, progress=lambda step: stages.append(step.stage))
    assert device == "onnxruntime" or "run" not in stages
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_barracudas_yolact_message():
    """Barracuda: "Cannot reshape array of size 37632 into shape with multiple of 1024 elements"."""
    g = Graph()
    pooled = g.MaxPool(g.input(1, 3, 8, 8), kernel_shape=[5, 5], strides=[5, 5], pads=[4] * 4, ceil_mode=1)
    model = g.model(g.Reshape(pooled, [256, 1, 4, -1]))
    assert refusal(model, 1, 3, 553, 553).startswith(
        "The model cannot run at Reshape 'Reshape1': [1, 3, 112, 112] holds 37,632 values, and the target "
        "[256, 1, 4, -1] takes a multiple of 256×1×4 = 1,024, which leaves 768 over; it is given 'MaxPool0' of "
        "[1, 3, 112, 112] from MaxPool 'MaxPool0' and the constant 'constant0' = [256, 1, 4, -1], starting from the "
        "input 'input0' of [1, 3, 553, 553]; the likely cause is an input of another size than the model was traced at"
    )


def test_barracudas_yolact_message_when_the_channels_are_last():
    g = Graph()
    # It keeps the channels of a channels-first image, and cuts the rest to a fixed size.
    cut = g.Slice(g.input(1, 3, 8, 8), [0, 0, 0], [112, 112, 256], [1, 2, 3])
    message = refusal(g.model(g.Reshape(cut, [256, 1, 4, -1])), 1, 550, 550, 3)
    assert "[1, 112, 112, 3] holds 37,632 values" in message
    assert "a multiple of 256×1×4 = 1,024" in message
    assert message.endswith(
        "the likely cause is channels-last data for a channels-first input, for the shapes work out with 'input0' as "
        "[1, 3, 550, 550]."
    )


@pytest.mark.parametrize("device", ["auto", "onnxruntime"])
def test_barracudas_keras_message(device):
    """Barracuda: "Cannot reshape array of size 4145280 into shape with multiple of 41472 elements"."""
    g = Graph()
    x = g.Transpose(g.input(1, 8, 8, 3), perm=[0, 3, 1, 2])
    for channels, filters in ((3, 4), (4, 4), (4, 128)):
        x = g.MaxPool(g.Conv(x, g.weights(filters, channels, 3, 3)), kernel_shape=[2, 2], strides=[2, 2])
    flat = g.Reshape(g.Transpose(x, perm=[0, 2, 3, 1]), [-1, 18 * 18 * 128])
    message = refusal(g.model(g.MatMul(flat, g.weights(41_472, 2))), 1, 1030, 2054, 3, device=device)
    assert "Reshape 'Reshape8': [1, 127, 255, 128] holds 4,145,280 values" in message
    assert "the target [-1, 41472] takes a multiple of 41,472, which leaves 39,552 over" in message
    assert "from Transpose 'Transpose7'" in message
    assert (
        "another size than the model was traced at, for the shapes work out with 'input0' as [1, 158, 158, 3]."
        in message
    )


@pytest.mark.parametrize(
    ("shape", "node", "cause", "working"),
    [
        ((1, 3, 75, 75), "Conv 'Conv2'", "channels-first data for a channels-last input", [1, 75, 75, 3]),
        ((75, 75, 3), "Transpose 'Transpose1'", "a missing batch axis", [1, 75, 75, 3]),
        ((3, 75, 75), "Transpose 'Transpose1'", "channels-last input and a missing batch axis", [1, 75, 75, 3]),
        ((2, 224, 224, 3), "Reshape 'Reshape12'", "another size than the model was traced at", [2, 75, 75, 3]),
    ],
)
def test_an_input_that_the_model_does_not_declare(shape, node, cause, working):
    message = refusal(keras_classifier(), *shape)
    assert message.startswith(f"The model cannot run at {node}: ")
    assert f"its input 'input0' is {list(shape)} but the model declares [unk__1, 75, 75, 3]" in message
    assert message.endswith(f"{cause}, for the shapes work out with 'input0' as {working}.")


def test_channels_last_data_for_a_convolution():
    g = Graph()
    message = refusal(g.model(g.Conv(g.input(1, 3, 8, 8), g.weights(4, 3, 3, 3))), 1, 550, 550, 3)
    assert (
        "its weights take 3 channels but axis 1 of [1, 550, 550, 3] has 550; it is given the input 'input0'" in message
    )
    assert "channels-last data for a channels-first input" in message


def test_a_declared_batch():
    assert refusal(keras_classifier(shape=(1, 75, 75, 3)), 4, 75, 75, 3) == (
        "The input 'input0' is [4, 75, 75, 3] but the model declares [1, 75, 75, 3]; the likely cause is that the "
        "model has a fixed batch of 1, for the shapes work out with 'input0' as [1, 75, 75, 3]."
    )


def test_a_batch_that_is_declared_open_but_traced_in():
    g = Graph()
    model = declared(g.model(g.Reshape(g.input(1, 3, 8, 8), [1, 192])), "batch", 3, 8, 8)
    message = refusal(model, 4, 3, 8, 8)
    assert "[4, 3, 8, 8] holds 768 values but [1, 192] holds 192" in message
    assert "the model has a fixed batch of 1" in message


def test_position_embeddings_of_another_size():
    g = Graph()
    patches = g.Reshape(g.Conv(g.input(1, 3, 8, 8), g.weights(4, 3, 16, 16), strides=[16, 16]), [0, 4, -1])
    message = refusal(g.model(g.Add(patches, g.weights(1, 4, 196))), 1, 3, 384, 384)
    assert "shapes [1, 4, 576] and [1, 4, 196] do not broadcast together, as 576 ≠ 196 on axis -1" in message
    assert message.endswith("as [1, 3, 224, 224].")


def test_no_cause_is_made_up():
    g = Graph()
    model = g.model(g.Add(g.input(1, 3, 8, 8), g.MatMul(g.weights(2, 3), g.weights(4, 5))))
    message = refusal(model, 1, 3, 8, 8)
    assert "[2, 3] has 3 columns but [4, 5] has 4 rows" in message
    assert "likely" not in message


def test_a_failure_after_a_fallback_is_found_before_any_launch():
    g = Graph()
    model = g.model(g.Reshape(g.Det(g.Relu(g.input(4, 2, 2))), [3]))
    assert "'Det1' of [4] from Det 'Det1'" in refusal(model, 4, 2, 2)


def test_no_cause_is_made_up_for_a_failure_that_depends_on_the_data():
    g = Graph()
    model = g.model(g.Reshape(g.NonZero(g.input(1, 3, 8, 8)), [5]))
    with pytest.raises(ModelError, match=r"Reshape 'Reshape1': \[4, 192\] holds 768 values") as caught:
        Session(model).run(None, g.feeds)
    assert "likely" not in str(caught.value)


def test_a_declared_shape_tells_the_order_even_of_many_channels():
    g = Graph()
    model = declared(g.model(g.Relu(g.input(1, 1, 1, 1))), 1, 256, 64, 64)
    assert "channels-last data for a channels-first input" in refusal(model, 1, 64, 64, 256)
