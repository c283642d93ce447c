"""Tables, figures, the HTML report and the result folder."""
