"""From the files that a source lists to a `Study`, in five stages. `building` runs them in order.

    1. select    `Selection`  the wanted rows of the sample table, and their files
    2. read      `Reading`    what the files hold, which axis is time, and on which nodes
    3. clean     `Cleaning`   each run censored, denoised and divided by its events
    4. cut       `Cutting`    runs joined, cropped and cut into windows
    5. assemble  `Study`      the samples that are left, their target, and what happened to them

Each stage is the module of that name, and returns a new immutable record. Signals stay in the
cache: a `Sample` holds facts and a handle (`stored`), so cropping or joining runs only changes
which volumes the handle names.

Up to stage 3, rows and files are found by their *number*: their index in the source's listing. A
sample that cannot be used is marked as `left_out` and carried along, so that `quality.csv` can
name it. Only a row with an unwanted value in `where` is dropped without a trace.

`samples/` has the rules about the sample table, and `scans/` those about one file. `pool/` takes
several datasets through stages 1 to 3 apart, and joins them for the last two.
"""
