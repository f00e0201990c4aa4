# No change, which must pass none.
id: noop
