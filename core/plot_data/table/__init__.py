"""Computations for the table view: cells, sort orders, filter conditions and entered values."""
