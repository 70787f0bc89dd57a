"""The Qt user interface. It draws snapshots and submits edits; the statistics are in `core`."""
