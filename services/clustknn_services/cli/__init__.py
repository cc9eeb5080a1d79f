"""The `clustknn` command. Modules here import heavy code inside their commands, to keep `--help` quick."""
