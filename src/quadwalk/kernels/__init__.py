"""Compiled loops: plain arrays in and out. They check no bounds, so callers must."""
