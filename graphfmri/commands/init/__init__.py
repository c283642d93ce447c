"""`graphfmri init`: a first config, from an example or from the data.

`starting` writes the file. A draft from the data takes three steps: `discovery` guesses the
dataset's options from the names of its files, `survey` opens a few files with those options, and
`drafting` writes the YAML. What cannot be known becomes a question in the draft.
"""
