"""Each module here has an `amend`, which is given the standard module of its name once that has been imported."""
