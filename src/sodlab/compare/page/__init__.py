"""The page that gathers a comparison, and where it is saved or sent."""
