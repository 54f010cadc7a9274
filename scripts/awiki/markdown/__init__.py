"""The Markdown parser: properties, headings, links, tags and passages, as in Obsidian."""
