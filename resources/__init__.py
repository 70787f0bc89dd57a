"""Data, fonts and icons that ship with Plumbline."""

from pathlib import Path

RESOURCE_DIRECTORY = Path(__file__).parent
