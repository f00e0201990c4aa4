"""Model calls, prices, the ledger and the gateway."""
