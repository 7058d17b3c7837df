"""Writes MLIR, and compiles, caches and launches it. Nothing here imports a framework."""
