"""Several datasets as one study.

Each member goes through the first three stages with its own options, columns and ids. The options
beside `datasets` see the members' rows as one table, which `pooled_table` makes.

    select  `pooled_selection`  lists each member, filters all rows as one, and fetches the rest
    read    `pooled_regions`    reads each member, and puts all on the same regions
    clean                       as for a plain dataset, member by member
            `joining`           makes one `Selection`, `Reading` and `Cleaning` of the members'

From there on, a pool is a plain dataset with a column `dataset`.

The pool's table is made twice: before anything is fetched, to choose rows, and after cleaning, when
events and confounds have added their columns. Nothing of the first reaches the members but which
rows are wanted, so the pool's `recode` is applied both times. A member's filter comes before the
pool's. Both are a `RowFilter`, so a pool of one dataset has the same samples as that dataset alone.
"""
