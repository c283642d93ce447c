"""Several datasets as one study."""
