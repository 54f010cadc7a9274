"""The ingest pipeline: fetch, extract, archive, render and merge."""
