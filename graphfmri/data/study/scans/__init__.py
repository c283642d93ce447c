"""One scan at a time: reading it, denoising it and cutting it into samples."""
