"""Model calls, prices, the ledger and the gateway. Providers are listed in `endpoints`, their APIs in `protocols`."""
