"""Questions that a user defines: answered by a reader, by a tree pool or by a Laya checkpoint."""
