"""From the files that a source lists to a `Study`, in five stages. `building` runs them."""
