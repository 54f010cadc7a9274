"""The lowest layer: files, processes, HTTP, dates and redaction. Standard library only."""
