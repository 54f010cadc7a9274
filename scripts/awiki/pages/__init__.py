"""Operations on pages: reading, saving, linking, tagging, renaming and deleting them."""
