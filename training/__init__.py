"""Makes the network in ``skseqbio/video/bodies.onnx``, from generated scenes alone."""
