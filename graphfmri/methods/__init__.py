"""What a config can choose: graphs, features, the steps that are fitted in a fold, and models."""
