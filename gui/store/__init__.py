"""The store, its fit scheduler, and the commands and layouts that edit its state."""
