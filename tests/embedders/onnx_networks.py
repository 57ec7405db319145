"""Small networks of random weights, with the inputs, outputs and metadata of each exporter."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

UNITS, DIMENSION = 48, 32
_SHERPA = {"language": "English", "sample_rate": 16000, "output_dim": DIMENSION}
_NEMO = {"framework": "nemo", "feature_normalize_type": "per_feature", "window_type": "hann"}

METADATA = {
    "wespeaker": _SHERPA | {"framework": "wespeaker", "normalize_samples": 0},
    "3d-speaker": _SHERPA
    | {"framework": "3d-speaker", "normalize_samples": 1, "feature_normalize_type": "global-mean"},
    "nemo": _SHERPA | _NEMO | {"feat_dim": 80, "window_size_ms": 25, "window_stride_ms": 10},
}
# The input's name and axes, and the output's name.
SIGNATURES = {
    "wespeaker": ("feats", ["B", "T", 80], "embs"),
    "3d-speaker": ("feature", ["batch_size", "frame_num", 80], "embedding"),
    "nemo": ("audio_signal", ["batch", 80, "time"], "embs"),
    "waveform": ("samples", ["batch", "time"], "vector"),
    "unknown": ("x", ["N", "T", 80], "y"),
}


def write_network(path, kind, metadata=None, *, axes=None, pooled=True, units=UNITS):
    """A convolution, a sine, and the mean over time.

    The sine leaves no large constant in the vector, so a small error in the features shows in it.
    """
    name, usual, output = SIGNATURES[kind]
    axes, rng = axes or usual, np.random.default_rng(0)
    bands = 1 if kind == "waveform" else axes[1 if kind == "nemo" else 2]
    weights = {
        "kernel": rng.normal(0, 0.5 / np.sqrt(3 * bands), (units, bands, 3)).astype("f4"),
        "matrix": rng.normal(0, 1, (units, DIMENSION)).astype("f4"),
    }
    node, tensor = helper.make_node, helper.make_tensor_value_info
    inputs = [tensor(name, TensorProto.FLOAT, axes)]
    outputs = [tensor(output, TensorProto.FLOAT, ["B", DIMENSION] if pooled else None)]
    nodes = [node("Transpose", [name], ["bands"], perm=[0, 1, 2] if kind == "nemo" else [0, 2, 1])]
    if kind == "waveform":
        weights["axis"] = np.array([1])
        nodes = [node("Unsqueeze", [name, "axis"], ["bands"])]
    nodes += [node("Conv", ["bands", "kernel"], ["sums"]), node("Sin", ["sums"], ["frames"])]
    if pooled:
        nodes.append(node("ReduceMean", ["frames"], ["mean"], axes=[2], keepdims=0))
    else:
        nodes.append(node("Transpose", ["frames"], ["mean"], perm=[0, 2, 1]))
    nodes.append(node("MatMul", ["mean", "matrix"], [output]))
    if kind == "nemo":
        inputs.append(tensor("length", TensorProto.INT64, ["batch"]))
        nodes.append(node("Identity", ["mean"], ["logits"]))
        outputs.insert(0, tensor("logits", TensorProto.FLOAT, ["B", units]))
    stored = [numpy_helper.from_array(array, key) for key, array in weights.items()]
    graph = helper.make_graph(nodes, kind, inputs, outputs, stored)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=8)
    helper.set_model_props(model, {key: str(it) for key, it in (metadata or {}).items()})
    path.write_bytes(model.SerializeToString())
    return path
