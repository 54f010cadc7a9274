"""Converters from document formats to Markdown. Each module is imported when it is first needed."""
