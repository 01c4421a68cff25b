"""Run folders: what training stores as it goes, and how it is opened again.

settings.json        format, settings, versions
history.parquet      a row for each iteration
result.json          the closing summary
iterations/001/      policy.npz, critic.npz, q.parquet, evidence.npz and, written last, record.json
"""
