"""Exact play at the end of a round: public states, ranges, CFR in vector form, and `AGENT+resolve`."""
