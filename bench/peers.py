"""TileSAM on OpenCL beside ONNX Runtime and OpenVINO: the same graphs, weights and threads, in turn, in one run.

    python bench/peers.py MODEL [--rounds 9]

OpenVINO takes part if it is installed (`pip install openvino`). Run it on a quiet machine.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from typing import Any

import numpy as np
import onnx
import onnxruntime

from tilesam import assets
from tilesam.core.document.images import open_image
from tilesam.core.executor import Device, Network
from tilesam.core.limits import parse_caps
from tilesam.core.sam import Frame, Prediction, Prompt, Query, SamModel, load, locate

Feeds = Mapping[str, Any]
Run = Callable[[], Any]

THREADS = os.cpu_count() or 1
TILED = "max_buffer=32MiB,max_groups=255"
# Each engine's threads spin for a while after a run, which would be charged to the next engine.
PAUSE_SECONDS = 0.25


def on_onnxruntime(model: onnx.ModelProto, feeds: Feeds, output: str) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return lambda: session.run([output], dict(feeds))[0]


def on_openvino(model: onnx.ModelProto, feeds: Feeds, output: str) -> Run:
    import openvino

    core = openvino.Core()
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": THREADS, "PERFORMANCE_HINT": "LATENCY"}
    request = core.compile_model(core.read_model(model.SerializeToString()), "CPU", settings).create_infer_request()
    return lambda: request.infer(dict(feeds), share_inputs=True, share_outputs=True)[output]


def our_encoder(model: SamModel, feeds: Feeds, device: Device) -> Run:
    network, output = Network(device, model.encoder), model.embedding_output
    resident = {name: device.upload(feed) for name, feed in feeds.items()}
    return lambda: network.run(resident, [output], keep=[output])[output]


def our_decoder(model: SamModel, feeds: Feeds, device: Device) -> Run:
    network = Network(device, model.decoder, steady=[model.embedding_input])
    resident = {**feeds, model.embedding_input: device.upload(feeds[model.embedding_input])}
    return lambda: network.run(resident, model.decoder_outputs, fixed=model.fixed)[model.decoder_outputs[0]]


def race(title: str, runs: Mapping[str, Run], rounds: int, repeats: int) -> np.ndarray:
    """Prints each engine's median, ours as a ratio to it, and its error. Returns ONNX Runtime's result."""
    results = {name: run() for name, run in runs.items()}
    arrays = {name: np.array(result.read() if hasattr(result, "read") else result) for name, result in results.items()}
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(rounds):
        for name, run in runs.items():
            time.sleep(PAUSE_SECONDS)
            for _ in range(repeats):
                start = time.perf_counter()
                run()
                times[name].append(1000 * (time.perf_counter() - start))
    expected, ours = arrays["ONNX Runtime"], statistics.median(times["TileSAM"])
    print(f"\n{title:44}{'ms':>9}{'TileSAM ÷ it':>14}{'error':>10}")
    for name, samples in times.items():
        error = np.linalg.norm(arrays[name] - expected) / np.linalg.norm(expected)
        print(f"  {name:42}{statistics.median(samples):9.1f}{ours / statistics.median(samples):14.2f}{error:10.1e}")
    return expected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="a name or a path, as for --model")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--device", type=int, default=0)
    arguments = parser.parse_args()

    model, device = load(locate(arguments.model)), Device(arguments.device)
    print(f"{model.name} on {device.info.name}; {THREADS} threads; ONNX Runtime {onnxruntime.__version__}")
    photo = open_image(assets.SAMPLE_PHOTO)
    frame = Frame(photo.size)
    feeds = model.encoder_feeds(frame.resize(photo.rgb))
    encoders = {
        "TileSAM": our_encoder(model, feeds, device),
        f"TileSAM, {TILED}": our_encoder(model, feeds, Device(arguments.device, parse_caps(TILED))),
        "ONNX Runtime": on_onnxruntime(model.encoder, feeds, model.embedding_output),
    }
    if find_spec("openvino"):
        encoders["OpenVINO, float32"] = on_openvino(model.encoder, feeds, model.embedding_output)
    embedding = race("Encoder", encoders, arguments.rounds, repeats=1)

    def click(title: str, prompt: Prompt, previous: Prediction | None) -> Prediction:
        feeds = {**model.decoder_feeds(Query.of([prompt], frame, previous)), model.embedding_input: embedding}
        decoders = {
            "TileSAM": our_decoder(model, feeds, device),
            "ONNX Runtime": on_onnxruntime(model.decoder, feeds, model.decoder_outputs[0]),
        }
        logits = race(title, decoders, arguments.rounds, repeats=5)[0]
        return Prediction.from_decoder(logits, np.ones(len(logits), np.float32), prompt, frame)

    width, height = photo.size
    points = [(width / 2, height / 2), (width / 4, height / 4)]
    click("Refinement", Prompt(points, [1, 0], None), click("First click", Prompt(points[:1], [1], None), None))


if __name__ == "__main__":
    main()
