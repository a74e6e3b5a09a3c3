"""Networks in torch, their training, and their export to ONNX. Not part of the installed package."""
