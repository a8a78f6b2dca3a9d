"""Reading a user's data table, in the many forms in which people save tables."""
