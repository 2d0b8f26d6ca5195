"""What a bash line runs. Where the grammar and bash may disagree, there is no answer."""
