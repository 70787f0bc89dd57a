"""The immutable `State`, its edits and history, and the `Snapshot` that is derived from it."""
