"""Export of a fit as tables, equations, data and scripts. The entry point is `writer.write_export`."""
