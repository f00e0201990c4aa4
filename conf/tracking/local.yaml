# SQLite in `home`, unless tracking.uri or MLFLOW_TRACKING_URI names another store.
enabled: true
