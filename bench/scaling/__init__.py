"""Shows that time and memory grow in step with a model's size: `python -m bench.scaling`."""
