"""The data table, for viewing, sorting and editing rows."""
