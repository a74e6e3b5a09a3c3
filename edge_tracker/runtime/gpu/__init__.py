"""TensorRT engines and the CUDA loop. Imported only when that backend is used."""
