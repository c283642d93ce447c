dataset: {source: table, path: data/samples.tsv, maps: data/maps.npy}
