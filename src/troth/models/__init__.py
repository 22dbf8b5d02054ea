"""Language models behind one protocol, and the ONNX encoders."""
