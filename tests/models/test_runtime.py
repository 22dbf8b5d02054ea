import os
import subprocess
import sys

import onnx

OPEN = "import sys; from troth.models.runtime import open_graph; open_graph(sys.argv[1])"


def test_onnx_runtime_keeps_no_device_id_or_events(tmp_path):
    graph = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["" : 20]> g (float[1] x) => (float[1] y) { y = Neg(x) }'
    )
    onnx.save(graph, tmp_path / "graph.onnx")
    (home := tmp_path / "home").mkdir()
    env = {"PATH": os.environ["PATH"], "HOME": str(home)}
    subprocess.run([sys.executable, "-c", OPEN, tmp_path / "graph.onnx"], env=env, check=True)
    assert list(home.iterdir()) == []
