"""Tasks and patches in the forms that SWE-bench and Harbor take."""
