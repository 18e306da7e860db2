"""File formats. `loading.load` picks a reader by content, and `saving.save` a writer by extension."""
