"""Features: graph embeddings and the graph wavelet transform."""
