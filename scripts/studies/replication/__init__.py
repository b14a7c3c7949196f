"""The replication of Bas and Stone, which writes docs/paper.md."""
