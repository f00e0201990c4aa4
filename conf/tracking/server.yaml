# A server that the team shares: give tracking.uri or MLFLOW_TRACKING_URI.
shared: true
