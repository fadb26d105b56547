"""Runs: their folders, the pipeline that fills them, and jobs and studies of many."""
