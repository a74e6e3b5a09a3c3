"""TensorRT engines and the CUDA loop. NVIDIA's packages are imported only when they are used."""
