# Your own conf/ownbench.yaml takes this file's place.
