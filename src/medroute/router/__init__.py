"""From records to answers: which specialist, in which process, in the records' order."""
