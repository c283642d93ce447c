"""Sizes past which input is refused at once. The largest lie well above real studies."""

MAX_CONFIG_BYTES = 1_000_000
MAX_CONFIG_DEPTH = 20
MAX_CONFIG_VALUES = 50_000  # counted with every YAML alias written out
MAX_VARIANTS = 2_000
MAX_REGIONS = 5_000
MAX_RADIUS = 50  # millimetres, of a sphere
MAX_PERMUTATIONS = 100_000
MAX_FOLDS_TIMES_SAMPLES = 100_000_000  # as in leaving out each of 10,000
MAX_TUNING = 10_000  # combinations of the values that one variant's inner folds choose among

MAX_ARRAY_VALUES = 5_000_000_000  # of one array in a file; 30,000 matrices of 400 regions
MAX_ARRAY_PARTS = 1_000_000  # the cells and fields of a MATLAB file, or the arrays of an archive
MAX_ARRAY_DEPTH = 32  # of cell arrays and structs within each other
MAX_MANIFEST_BYTES = 100_000_000  # of a saved model's options and names

MAX_TR = 30  # seconds; anything longer was meant in milliseconds
MIN_TR = 0.1  # of a header or sidecar; the config may give less, as for EEG
