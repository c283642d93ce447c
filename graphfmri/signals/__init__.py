"""Parcellate: atlases, region averages, denoising, blocks and temporal subbands."""
