"""The sentences of a report: its finding, its notes and its methods paragraph."""
