"""The methods that users know: NBS, TFNBS, max-t, FDR and local fdr."""
