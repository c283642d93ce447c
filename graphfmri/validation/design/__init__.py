"""Who is tested when: folds, permutations, and the nuisances that are tied to the target.

Start at `design.make_design`, which takes the decisions of the other files in order.
"""
