"""Scheduled maintenance: the scheduler's entry, the runner and its lint report."""
