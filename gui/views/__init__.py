"""The views. Each renders a snapshot and sends edits to the store; none depends on another."""
