"""Runs the pipeline, a broker or a daemon so that it can be measured."""
