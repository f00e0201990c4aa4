# Patches that exist already, in model.path.
id: patches
