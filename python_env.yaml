# The environment that `mlflow run` builds, on the version of Python that runs MLflow.
dependencies:
  - .
