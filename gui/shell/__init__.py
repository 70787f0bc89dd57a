"""The main window, with its actions, menus and help."""
