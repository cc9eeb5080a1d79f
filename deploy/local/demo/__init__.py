"""`make demo`: ratings through a throwaway stack, seen only by the means that any user has."""
