"""The processes and the command line around the clustknn library."""
