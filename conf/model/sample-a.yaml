# Bundled patches for the demo. No model wrote them.
id: patches
sample: true
label: sample-a
