"""The tables of commands for menus, buttons and shortcuts."""
